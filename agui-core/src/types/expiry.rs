//! When an interrupt can no longer be answered.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::outcome::Interrupt;

impl Interrupt {
    /// Sets `expiresAt` to `time`, in ISO 8601.
    #[must_use]
    pub fn expires(self, time: SystemTime) -> Self {
        let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX);
        self.expires_at(format!("{time:.3}"))
    }

    /// Whether `expiresAt` is `now` or earlier. A time without a zone is read as UTC, and text that
    /// is no time never expires.
    ///
    /// ```
    /// use agui_core::outcome::Interrupt;
    ///
    /// let now = std::time::SystemTime::now();
    /// assert!(Interrupt::new("1", "approval").expires_at("2020-01-31T12:00+01:00").has_expired(now));
    /// assert!(Interrupt::new("1", "approval").expires_at("2020-01-31").has_expired(now));
    /// assert!(!Interrupt::new("1", "approval").expires_at("soon").has_expired(now));
    /// ```
    pub fn has_expired(&self, now: SystemTime) -> bool {
        let Some(text) = &self.expires_at else { return false };
        let time = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
        time.is_ok_and(|time: Timestamp| Timestamp::try_from(now).is_ok_and(|now| time <= now))
    }
}
