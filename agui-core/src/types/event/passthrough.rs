//! What the protocol does not model.

use super::Event;
use crate::json::{Json, RawJson};

events! {
    /// A provider's own event, untranslated.
    pub attributed Raw: raw {
        required {
            /// The event.
            event: RawJson = "event",
        }
        optional {
            /// The provider or framework that made it.
            source: String = "source",
        }
    }

    /// An application's own event.
    pub attributed Custom: custom {
        required {
            /// Its name, best with a vendor's prefix.
            name: String = "name",
            /// Its payload.
            value: Json = "value",
        }
    }
}
