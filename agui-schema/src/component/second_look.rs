//! What only the whole output can tell: that its first reading was of the wrong part, or that its
//! text can be fixed and read again. Each step reads the output once more at most.

use super::attempt::{Attempt, Outcome};
use super::readable::{self, THINK_END, goes_on};
use super::reader::content_len;
use super::reasons::Reasons;
use super::{syntax, wrapper};
use crate::registry::Registry;

/// The best reading of `output`, of which `first` is the one that streamed.
pub(super) fn best(mut first: Outcome, mut output: &str, registry: &Registry) -> Outcome {
    if first.component.is_ok() && first.reasons.0.is_empty() {
        return first;
    }
    // Some chat templates put the opening tag in the prompt, so the thinking has only its end.
    if let Some(end) = first.end.or(first.start)
        && let Some((_, answer)) = output[end..].rsplit_once(THINK_END)
    {
        output = answer;
        first = Attempt::whole(answer, registry, true, because("removed the model's thinking"), 0);
    }
    // A default is only for a key that the model left out, and broken JSON may hide one that it wrote.
    if first.has_used_default && first.has_bad_syntax {
        first = Attempt::whole(output, registry, false, Reasons::default(), 0);
    }
    let mut best = mended(first, output, registry);
    if let (Ok(component), Some(end)) = (&best.component, best.end)
        && let second = Attempt::whole(&output[end..], registry, true, Reasons::default(), 0)
        && mended(second, &output[end..], registry).is_whole_answer_other_than(component)
    {
        best.component = Err("it has two components, and either may be the answer".into());
    }
    best
}

fn mended(first: Outcome, output: &str, registry: &Registry) -> Outcome {
    if first.has_bad_syntax || first.component.is_err() {
        return rewritten(&first, output, registry).unwrap_or(first);
    }
    first
}

/// The reading of `output` with its syntax fixed or its wrapper taken off, if that gives a component.
fn rewritten(first: &Outcome, output: &str, registry: &Registry) -> Option<Outcome> {
    let answer = readable::answer(output);
    let answer_start = output.len() - answer.len();
    let start = first.start.unwrap_or(answer_start + readable::object_start(answer));
    let (before, json) = (&output[answer_start.min(start)..start], &output[start..]);
    if !json.starts_with('{') {
        return None;
    }
    let fixed = syntax::fixed(json)?;
    let is_changed = !fixed.bytes().filter(is_not_space).eq(json.bytes().filter(is_not_space));
    // What is lost or rewritten may hide a key that the model wrote, so that gets no default.
    let read = |text: &str, reasons, lost| {
        let mut outcome = Attempt::whole(text, registry, !is_changed && lost == 0, reasons, lost);
        let after = &text[outcome.end.unwrap_or(text.len())..];
        // An object that more JSON follows is only a part of something.
        let is_whole = outcome.start == Some(0) && !(first.start.is_none() && goes_on(after));
        let has_doubtful_default = outcome.has_used_default && outcome.has_bad_syntax;
        outcome.end = outcome.end.map(|_| output.len().saturating_sub(after.len()));
        (is_whole && !has_doubtful_default && outcome.component.is_ok()).then_some(outcome)
    };

    let lost = readable::lost_prose(content_len(before));
    if is_changed || first.start.is_none() {
        let fault = first.fault.map_or("it is not strict JSON".into(), |fault| fault.to_string());
        let reasons = because(&format!("{fault}; fixed it"));
        if let Some(outcome) = read(&fixed, reasons, lost) {
            return Some(outcome);
        }
    }
    let unwrapped = wrapper::unwrapped(&fixed, registry)?;
    read(&unwrapped.text, because("removed an object around it"), lost + unwrapped.lost)
}

impl Outcome {
    fn is_whole_answer_other_than(&self, component: &serde_json::Value) -> bool {
        self.end.is_some() && self.component.as_ref().is_ok_and(|own| own != component)
    }
}

fn because(message: &str) -> Reasons {
    let mut reasons = Reasons::default();
    reasons.add(String::new, message);
    reasons
}

fn is_not_space(byte: &u8) -> bool {
    !byte.is_ascii_whitespace()
}
