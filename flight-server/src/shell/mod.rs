//! Running statements for a person, and printing what comes back.

mod output;

use std::io::{BufWriter, stdout};

use skein_api::Result;

pub(crate) use self::output::{Format, print};
use crate::Client;

/// Prints the result of each statement, and stops at the first that fails.
pub(crate) async fn run_script(client: &mut Client, script: &str, format: Format) -> Result<()> {
    for statement in skein_dialect::split(script)? {
        print(client.run(statement.text).await?, format, &mut BufWriter::new(stdout())).await?;
    }
    Ok(())
}
