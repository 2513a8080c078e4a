//! Runs `tests/sql` against the binary, whose path Cargo gives only to tests of this package.

fn main() -> std::process::ExitCode {
    skein_tests::run_sql_files(env!("CARGO_BIN_EXE_skein").as_ref())
}
