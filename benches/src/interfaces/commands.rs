//! The `agui` command, if the variable `AGUI` has its path.

use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use super::runs::{Interface, on_every_shape, sse};
use super::{Case, json, ours};
use crate::race::Contestant;

const READERS: [(&str, Interface); 5] = [
    ("agui frames", |events| command(&["frames"], &sse(&events), None, 0)),
    ("agui replay --json", |events| command(&["replay", "--json"], &sse(&events), None, 0)),
    ("agui convert", |events| command(&["convert"], &sse(&events), None, 0)),
    ("agui convert --to ai-sdk", |events| {
        command(&["convert", "--to", "ai-sdk"], &sse(&events), None, 0)
    }),
    ("agui check", |events| command(&["check"], &sse(&events), None, 0)),
];

pub fn cases() -> impl Iterator<Item = Case> {
    let render = json::SHAPES.map(|(name, shape)| Case {
        interface: "agui render",
        shape: name,
        build: Box::new(move |size| {
            let (text, schemas) = (shape(4 * size), file(json::schemas().to_string().as_bytes()));
            let status = json::registry().render(&text).component.is_none().into();
            (text.len() / 4, command(&["render", "--json"], text.as_bytes(), Some(schemas), status))
        }),
    });
    on_every_shape(READERS).chain(render).filter(|_| std::env::var_os("AGUI").is_some())
}

fn file(content: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    file
}

fn command(
    arguments: &[&str],
    input: &[u8],
    schemas: Option<NamedTempFile>,
    status: i32,
) -> Vec<Contestant<'static>> {
    let (mut command, input) = (Command::new(std::env::var_os("AGUI").unwrap()), file(input));
    command.args(arguments).arg(input.path()).stdout(Stdio::null());
    if let Some(schemas) = &schemas {
        command.arg("--schemas").arg(schemas.path());
    }
    ours(move || {
        assert_eq!(command.status().unwrap().code(), Some(status), "on {input:?} and {schemas:?}")
    })
}
