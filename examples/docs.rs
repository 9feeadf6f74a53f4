//! Compiles and runs the Rust code in the README and in `docs/`, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($( $name:ident = $path:literal, )*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md",
    server = "docs/server.md",
    assistant = "docs/assistant.md",
    threads = "docs/threads.md",
    front_ends = "docs/front-ends.md",
    client = "docs/client.md",
    event_source = "docs/event-source.md",
    adapters = "docs/adapters.md",
    frameworks = "docs/frameworks.md",
    components = "docs/components.md",
    conformance = "docs/conformance.md",
    transports = "docs/transports.md",
    events = "docs/events.md",
    compact = "docs/compact.md",
}
