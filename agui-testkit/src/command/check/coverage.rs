//! Which rules a stream gave the chance to be broken. The others have not passed: they are skipped.

use agui_core::outcome::Outcome;
use agui_core::{Checker, Event, Rule, RunInput};

/// `checker` has read the whole stream, which answers `input`. Rules that need a live server are not
/// among these.
pub fn applied_rules(checker: &Checker, is_sse: bool, input: Option<&RunInput>) -> Vec<Rule> {
    let count = |part: &str| -> u64 {
        checker.kinds().filter(|(kind, _)| kind.contains(part)).map(|(_, count)| count).sum()
    };
    let has = |part: &str| count(part) > 0;
    let finished = match checker.last_event() {
        Some(Event::RunFinished(finished)) => Some(finished),
        _ => None,
    };
    let outcome = finished.and_then(|finished| finished.outcome.as_ref());
    let is_success = finished.is_some() && matches!(outcome, None | Some(Outcome::Success(_)));
    let has_items =
        ["_MESSAGE_", "TOOL_CALL", "STEP_", "SUBAGENT_", "REASONING_"].into_iter().any(has);
    let has_calls = has("TOOL_CALL_START") || has("TOOL_CALL_CHUNK");
    let has_text = has("MESSAGE_CONTENT") || has("MESSAGE_CHUNK");

    let is_applied = |rule: &Rule| match rule {
        Rule::UnterminatedFrame | Rule::IgnoredLine | Rule::LineEnding | Rule::InvalidUtf8 => {
            is_sse && has("") && checker.applies(*rule)
        }
        Rule::InvalidJson
        | Rule::MissingField
        | Rule::MalformedField
        | Rule::NullField
        | Rule::UnknownField
        | Rule::UnknownMember
        | Rule::UnknownEvent
        | Rule::RetiredShape
        | Rule::RunNotStarted
        | Rule::Truncated
        | Rule::Unchecked
        | Rule::EventTooLarge
        | Rule::TooDeep
        | Rule::ConversationTooLarge => has(""),
        Rule::UnknownVersion | Rule::MissingVersion | Rule::RunAlreadyStarted => has("RUN_STARTED"),
        Rule::RunAlreadyEnded => has("RUN_FINISHED") || has("RUN_ERROR"),
        Rule::RunIdMismatch => has("RUN_FINISHED") || has("RUN_STARTED") && input.is_some(),
        Rule::RunIdReused => count("RUN_STARTED") > 1,
        Rule::InvalidInterrupts => matches!(outcome, Some(Outcome::Interrupt(_))),
        Rule::CancelledResult => matches!(outcome, Some(Outcome::Cancelled(_))),
        Rule::Usage => match checker.last_event() {
            Some(Event::RunError(error)) => !error.usage.is_empty(),
            _ => finished.is_some_and(|finished| !finished.usage.is_empty()),
        },
        Rule::AlreadyOpen
        | Rule::NotOpen
        | Rule::IdConflict
        | Rule::TooManyOpen
        | Rule::IdTooLong => has_items,
        Rule::LeftOpen => has_items && has("RUN_FINISHED"),
        Rule::UnknownTarget => has("ACTIVITY_DELTA") || has("ENCRYPTED") && input.is_some(),
        Rule::WrongPendingCalls | Rule::UnlistedPendingCalls | Rule::ResultNotSent => {
            has_calls && is_success
        }
        Rule::UnadvertisedCall => has_calls && is_success && input.is_some(),
        Rule::FrontendCallAnswered | Rule::FrontendCallInterrupted => {
            has_calls && input.is_some_and(|input| !input.tools.is_empty())
        }
        Rule::IncompleteFirstChunk | Rule::ConflictingChunk => has("_CHUNK"),
        Rule::AmbiguousChunk => has("_CHUNK") && has("SUBAGENT_"),
        Rule::OwnerMismatch
        | Rule::SubagentReused
        | Rule::UnknownParent
        | Rule::AnnouncedLate
        | Rule::Unannounced => has("SUBAGENT_"),
        Rule::UnprefixedName => has("CUSTOM"),
        Rule::OnlyRaw => has("RAW"),
        Rule::PatchFailed | Rule::StateTooLarge => {
            has("ACTIVITY_DELTA")
                || has("STATE_DELTA") && (input.is_some() || has("STATE_SNAPSHOT"))
        }
        Rule::ControlCharacters | Rule::BrokenCharacters => has_text,
        Rule::StackTrace => has("_ERROR"),
        _ => false,
    };
    Rule::ALL.iter().copied().filter(is_applied).collect()
}
