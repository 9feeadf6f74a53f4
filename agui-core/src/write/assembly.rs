//! Decides which call a piece belongs to, and in the end which calls may be run.
//!
//! Providers address their pieces by index, by id, by both or by neither, and many get that wrong.
//! The rule throughout is that a call runs only with the name and the arguments that the model
//! meant. Where the pieces can be read in two ways, it does not run.

use super::draft::{Draft, Relation, begins_value, is_json, is_same_value};
use super::piece::CallPiece;
use super::stop::StopReason;

/// The calls of one turn, oldest first. Their positions do not change.
#[derive(Debug, Default)]
pub(super) struct Assembly {
    pub drafts: Vec<Draft>,
    /// The bytes of arguments that the drafts hold and have not sent.
    pub unsent_len: usize,
}

pub(super) enum Route {
    Continues(usize),
    /// It continues the call, whose name is now this.
    Renames(usize, String),
    Starts(Option<Relation>),
}

/// Why a call must not be run.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    CutOff,
    NotJson,
    Unclear,
    Replaced,
}

impl Fault {
    /// The call's result. Without one it would be pending, and a client would run it.
    pub fn result(self) -> &'static str {
        match self {
            Self::CutOff => "Error: the call was cut off, and was not run.",
            Self::NotJson => "Error: the arguments are not valid JSON, so the call was not run.",
            Self::Unclear => "Error: the call could not be told from another, and was not run.",
            Self::Replaced => "Error: the call was replaced by a corrected one, and was not run.",
        }
    }
}

/// Routing. A piece's id and name are `None` here if they were empty.
impl Assembly {
    #[inline]
    pub fn route(&self, piece: &CallPiece) -> Route {
        if piece.is_whole {
            return match (self.addressed_exactly(piece), &piece.name) {
                (Some(known), Some(name)) => Route::Renames(known, name.clone()),
                (Some(known), None) => Route::Continues(known),
                (None, _) => Route::Starts(None),
            };
        }
        match &piece.name {
            Some(name) => self.route_named(piece, name),
            None => self.route_nameless(piece).map_or(Route::Starts(None), Route::Continues),
        }
    }

    #[inline]
    fn route_nameless(&self, piece: &CallPiece) -> Option<usize> {
        if let Some(known) = self.addressed_exactly(piece) {
            return Some(known);
        }
        match (&piece.id, piece.index) {
            (None, None) => self.newest(|_| true),
            // Some servers make up a new id for every piece, and others count the pieces in the index.
            (Some(_), Some(_)) => {
                let known = self.with_id(piece).or_else(|| self.with_index(piece))?;
                (!self.drafts[known].is_closed()).then_some(known)
            }
            _ => None,
        }
    }

    fn route_named(&self, piece: &CallPiece, name: &str) -> Route {
        let nearest = self
            .addressed_exactly(piece)
            .or_else(|| self.with_index(piece))
            .or_else(|| self.with_id(piece))
            .or_else(|| self.newest(|_| piece.index.is_none()));
        let Some(position) = nearest else { return Route::Starts(None) };
        let known = &self.drafts[position];
        let same_id = compare(&piece.id, &known.given_id);
        let same_index = compare(&piece.index, &known.index);
        let is_addressed = same_id == Some(true) || same_index == Some(true);
        let is_elsewhere = same_id == Some(false) || same_index == Some(false);

        if known.name.is_empty() {
            let is_its_name = same_index.or(same_id).unwrap_or(true);
            return if is_its_name {
                Route::Renames(position, name.into())
            } else {
                Route::Starts(None)
            };
        }
        if known.name != name {
            // `get_` and then `weather` is one name. `clock` and then `weather` under one index are two
            // calls, since gateways in front of Gemini give every call the index 0, and often no id.
            return match longer_name(known, piece, name).filter(|_| !is_elsewhere) {
                Some(name) => Route::Renames(position, name),
                None => Route::Starts(None),
            };
        }
        // The same name at the same address: some servers repeat the header with every piece.
        if is_addressed && !is_elsewhere {
            return if known.is_closed() {
                Route::Starts(Some(Relation::MayRepeat(position)))
            } else {
                Route::Continues(position)
            };
        }
        // The address has changed, but `"Rome"}` after `{"city":` can only be the rest of that call.
        let arguments = piece.arguments.trim_ascii_start();
        if known.is_half_written() && !arguments.is_empty() && !begins_value(arguments) {
            return Route::Continues(position);
        }
        let is_unfinished = known.is_half_written() || !known.has_arguments;
        Route::Starts((is_addressed && is_unfinished).then_some(Relation::MayContinue(position)))
    }

    /// The call that has the piece's id and its index, as far as the piece has them.
    #[inline]
    fn addressed_exactly(&self, piece: &CallPiece) -> Option<usize> {
        if piece.id.is_none() && piece.index.is_none() {
            return None;
        }
        self.newest(|draft| {
            (piece.index.is_none() || piece.index == draft.index)
                && (piece.id.is_none() || piece.id == draft.given_id)
        })
    }

    fn with_id(&self, piece: &CallPiece) -> Option<usize> {
        self.newest(|draft| piece.id.is_some() && piece.id == draft.given_id)
    }

    fn with_index(&self, piece: &CallPiece) -> Option<usize> {
        self.newest(|draft| piece.index.is_some() && piece.index == draft.index)
    }

    #[inline]
    fn newest(&self, matches: impl Fn(&Draft) -> bool) -> Option<usize> {
        self.drafts.iter().rposition(|draft| !draft.is_answered && matches(draft))
    }

    /// Whether `draft`, with `more` arguments, still says nothing that an earlier call has not.
    pub fn only_repeats(&self, draft: &Draft, more: &str) -> bool {
        let Some(Relation::MayRepeat(earlier)) = draft.relation else { return false };
        let rest = self.drafts[earlier].text.get(draft.text.len()..);
        rest.is_some_and(|rest| rest.starts_with(more))
    }
}

/// The end of the turn.
impl Assembly {
    /// The arguments to run the call at `position` with.
    pub fn verdict(&self, position: usize, stop: &StopReason) -> Result<String, Fault> {
        let draft = &self.drafts[position];
        let later = &self.drafts[position + 1..];
        let is_cut_off = match stop {
            StopReason::Complete => false,
            StopReason::Filtered | StopReason::Failed => true,
            StopReason::Length if later.is_empty() => true,
            // Its arguments may have been yet to come.
            _ => draft.text.is_empty() && draft.whole.is_none(),
        };
        if is_cut_off {
            return Err(Fault::CutOff);
        }
        let Some(arguments) = draft.arguments() else {
            return match self.with_orphans() {
                Some((owner, joined)) if owner == position => Ok(joined),
                _ if draft.is_half_written() => Err(Fault::CutOff),
                _ => Err(Fault::NotJson),
            };
        };

        let has_lost_its_arguments = !draft.has_arguments
            && later.iter().any(|later| {
                later.relation == Some(Relation::MayContinue(position)) && later.has_arguments
            });
        let is_part_of_earlier = match draft.relation {
            Some(Relation::MayContinue(earlier)) => self.drafts[earlier].is_half_written(),
            Some(Relation::MayRepeat(earlier)) => {
                is_same_value(&self.drafts[earlier].text, arguments)
            }
            None => false,
        };
        if has_lost_its_arguments || is_part_of_earlier {
            return Err(Fault::Unclear);
        }
        Ok(arguments.into())
    }

    /// Whether there are arguments that no name has come for, and that fit no other call.
    pub fn has_lost_a_call(&self) -> bool {
        let is_repeat = |orphan: &Draft| {
            self.drafts.iter().any(|draft| !draft.name.is_empty() && draft.text == orphan.text)
        };
        !self.orphans().all(is_repeat) && self.with_orphans().is_none()
    }

    fn orphans(&self) -> impl Iterator<Item = &Draft> {
        self.drafts.iter().filter(|draft| draft.name.is_empty() && !draft.text.is_empty())
    }

    /// The only half-written call, with its arguments, if those that have no name complete them.
    fn with_orphans(&self) -> Option<(usize, String)> {
        self.orphans().next()?;
        let is_waiting = |draft: &Draft| !draft.name.is_empty() && draft.is_half_written();
        let owner = self.drafts.iter().position(is_waiting)?;
        if self.drafts.iter().rposition(is_waiting) != Some(owner) {
            return None;
        }
        let mut joined = self.drafts[owner].text.clone();
        for orphan in self.orphans() {
            joined.push_str(&orphan.text);
        }
        is_json(&joined).then_some((owner, joined))
    }
}

/// Whether the two are equal, if there are both.
fn compare<T: PartialEq>(first: &Option<T>, second: &Option<T>) -> Option<bool> {
    Some(first.as_ref()? == second.as_ref()?)
}

/// The name of `known`, if `name` is more of it and not that of another call.
fn longer_name(known: &Draft, piece: &CallPiece, name: &str) -> Option<String> {
    const SEPARATORS: [char; 3] = ['_', '-', '.'];
    if known.has_arguments {
        return None;
    }
    let is_cut_at_separator = known.name.ends_with(SEPARATORS) || name.starts_with(SEPARATORS);
    // A server that gives ids would have given another call its own, and one that streams a name
    // streams the arguments too.
    let is_streamed = known.given_id.is_some() && !is_json(&piece.arguments);
    if !is_cut_at_separator && !is_streamed {
        return None;
    }
    Some(if name.starts_with(&known.name) { name.into() } else { [&known.name, name].concat() })
}
