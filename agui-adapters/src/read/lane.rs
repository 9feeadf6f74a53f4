//! One answer on its way into a [`Turn`], with what is done to its text first.

use std::borrow::Cow;

use agui_core::{Delta, Metadata, Piece, Producer, SubagentRunId, Turn, Violation, strip_controls};

use super::step::TextKind;
use super::think::ThinkTags;
use super::verdict::Verdict;
use crate::origin;

#[derive(Debug)]
pub(super) struct Lane {
    pub turn: Turn,
    pub verdict: Verdict,
    tags: ThinkTags,
    /// It has had reasoning outside its text. Some servers then repeat that between tags.
    has_reasoning: bool,
    /// The open reasoning message as the provider wrote it, which a signature may be over.
    exact_reasoning: String,
}

impl Lane {
    #[inline(never)]
    pub fn new(subagent: &Option<SubagentRunId>) -> Box<Self> {
        Box::new(Self {
            turn: Turn::without_transcript().with_subagent(subagent.clone()),
            verdict: Verdict::default(),
            tags: ThinkTags::default(),
            has_reasoning: false,
            exact_reasoning: String::new(),
        })
    }

    #[inline(always)]
    pub fn say(&mut self, run: &mut Producer, kind: TextKind, text: &str) -> Result<(), Violation> {
        match kind {
            TextKind::Reasoning => {
                self.has_reasoning = true;
                self.exact_reasoning.push_str(text);
                self.show(run, kind, text)
            }
            TextKind::Answer if self.tags.are_over_before(text) => self.show(run, kind, text),
            TextKind::Answer => self.say_near_tags(run, text),
        }
    }

    fn say_near_tags(&mut self, run: &mut Producer, text: &str) -> Result<(), Violation> {
        let (reasoning, answer) = self.tags.split(text);
        if !self.has_reasoning && !reasoning.is_empty() {
            self.show(run, TextKind::Reasoning, &reasoning)?;
        }
        self.show(run, TextKind::Answer, &answer)
    }

    #[inline(always)]
    fn show(&mut self, run: &mut Producer, kind: TextKind, text: &str) -> Result<(), Violation> {
        let text = Delta::from(&*strip_controls(text));
        match kind {
            TextKind::Reasoning => run.write(&mut self.turn, Piece::Reasoning(text)),
            TextKind::Answer => {
                self.exact_reasoning.clear();
                run.write(&mut self.turn, Piece::Text(text))
            }
        }
    }

    /// Writes any piece but text.
    #[inline]
    pub fn write(&mut self, run: &mut Producer, piece: Piece) -> Result<(), Violation> {
        // LangChain may give the usage with every chunk, also in the middle of a `<think>` tag.
        if !matches!(piece, Piece::Usage(_)) {
            self.release(run)?;
            self.exact_reasoning.clear();
        }
        run.write(&mut self.turn, piece)
    }

    pub fn seal(
        &mut self,
        run: &mut Producer,
        value: String,
        mut details: Metadata,
    ) -> Result<(), Violation> {
        if let Cow::Owned(_) = strip_controls(&self.exact_reasoning) {
            details.insert(origin::EXACT_TEXT.into(), self.exact_reasoning.as_str().into());
        }
        self.write(run, Piece::Sealed(value))?;
        let metadata = Metadata::from_iter([(origin::KEY.into(), details.into())]);
        self.write(run, Piece::Metadata(metadata))
    }

    /// Sends the text that is held back.
    #[inline]
    pub fn release(&mut self, run: &mut Producer) -> Result<(), Violation> {
        match self.tags.release() {
            Some((kind, text)) => self.show(run, kind, &text),
            None => Ok(()),
        }
    }
}
