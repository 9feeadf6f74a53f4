//! A PostgreSQL of a test's own, from Debian's package.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::free_port;

/// A server that stops when this is dropped.
#[derive(Debug)]
pub struct PostgresServer {
    /// What to connect to.
    pub url: String,
    folder: TempDir,
}

impl PostgresServer {
    /// Makes a database, and starts its server.
    pub fn start() -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        if is_root() {
            assert!(
                Command::new("chown")
                    .arg("postgres")
                    .arg(folder.path())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let server = Self { url: format!("postgres://postgres@127.0.0.1:{port}/postgres"), folder };
        assert!(server.run(
            "initdb",
            &["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8"]
        ));
        let options = format!("-p {port} -h 127.0.0.1 -c unix_socket_directories=");
        assert!(server.run("pg_ctl", &["start", "--log=log", "-o", &options]));
        server
    }

    /// Returns whether the program succeeded.
    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let versions = std::fs::read_dir("/usr/lib/postgresql").unwrap();
        let newest: PathBuf = versions.map(|entry| entry.unwrap().path()).max().unwrap();
        let program = newest.join("bin").join(program);
        // PostgreSQL refuses to run as root.
        let mut command = Command::new(if is_root() { "runuser" } else { "env" });
        if is_root() {
            command.args(["-u", "postgres", "--"]);
        }
        command.arg(program).args(arguments).args(["-D", "data"]).current_dir(&self.folder);
        command.stdout(Stdio::null()).status().is_ok_and(|status| status.success())
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}

fn is_root() -> bool {
    Command::new("id").arg("-u").output().unwrap().stdout == b"0\n"
}
