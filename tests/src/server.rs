//! A `skein serve` process on a new data directory.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "password for tests";

pub(crate) struct Server {
    process: Child,
    folder: TempDir,
    pub(crate) url: String,
}

impl Server {
    pub(crate) fn start(binary: &Path) -> io::Result<Self> {
        let folder = TempDir::new()?;
        std::fs::create_dir(folder.path().join("scratch"))?;
        let mut process = Command::new(binary)
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir", "data", "--allow-path", "scratch"])
            .current_dir(folder.path())
            .env_clear()
            .env("SKEIN_ADMIN_PASSWORD", PASSWORD)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(log) = process.stderr.take() {
            // A panic or a warning is worth seeing, and the lines for each statement would bury it.
            let lines = BufReader::new(log).lines().map_while(Result::ok);
            std::thread::spawn(|| {
                lines.filter(|line| !line.contains(" INFO ")).for_each(|line| eprintln!("{line}"))
            });
        }
        let mut server = Self { process, folder, url: String::new() };

        let first_line = server
            .process
            .stdout
            .take()
            .and_then(|stdout| BufReader::new(stdout).lines().next())
            .transpose()?;
        let url = first_line.as_deref().and_then(|line| line.strip_prefix("listening on "));
        server.url = url.ok_or_else(|| io::Error::other("the server did not start"))?.to_owned();
        Ok(server)
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.kill().is_ok() {
            drop(self.process.wait());
        }
    }
}
