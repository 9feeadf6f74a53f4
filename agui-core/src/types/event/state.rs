//! Values that travel as snapshots and patches: state, the messages and activities.

use super::Event;
use crate::json::{Json, OBJECT};
use crate::types::patch::Operation;
use crate::types::{Message, MessageId};

events! {
    /// Replaces the shared state.
    pub attributed StateSnapshot: state_snapshot {
        required {
            /// The new state: any JSON value.
            snapshot: Json = "snapshot",
        }
    }

    /// Amends the shared state.
    pub attributed StateDelta: state_delta {
        required {
            /// A JSON Patch, applied whole or not at all.
            delta: Vec<Operation> = "delta",
        }
    }

    /// Restates all the messages that the producer owns.
    pub run MessagesSnapshot: messages_snapshot {
        required {
            /// The messages, in order.
            messages: Vec<Message> = "messages",
        }
    }

    /// Creates or replaces an activity: structured content that a UI draws as a component.
    pub attributed ActivitySnapshot: activity_snapshot {
        required {
            /// The activity message.
            message_id: MessageId = "messageId",
            /// Says which component draws it.
            activity_type: String = "activityType",
            /// A JSON object.
            content: Json = "content" where OBJECT,
        }
        optional {
            /// `false` leaves an existing activity as it is.
            replace: bool = "replace",
        }
    }

    /// Amends an activity's content.
    pub attributed ActivityDelta: activity_delta {
        required {
            /// The activity message.
            message_id: MessageId = "messageId",
            /// The activity's type from here on.
            activity_type: String = "activityType",
            /// A JSON Patch, applied whole or not at all.
            patch: Vec<Operation> = "patch",
        }
    }
}
