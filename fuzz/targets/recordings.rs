//! The lines of a saved file that SSE ignores are the same however the file is cut.
#![no_main]

use agui_core::{Checker, Rule};
use agui_testkit::{Finding, StreamChecker};

fn ignored_lines<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Finding> {
    let mut check = StreamChecker::new(Checker::new());
    for chunk in chunks {
        check.push(chunk);
    }
    let mut findings = check.finish();
    findings.retain(|finding| finding.violation.rule() == Rule::IgnoredLine);
    findings
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let size = 1 + file.len() % 7;
    assert_eq!(ignored_lines([file].into_iter()), ignored_lines(file.chunks(size)));
});
