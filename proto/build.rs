use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=skein");
    let mut files: Vec<PathBuf> =
        std::fs::read_dir("skein")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["."])?;
    let with_credentials = ["Task", "Passport", "Source", "Catalog", "Storage", "Setting"]
        .map(|name| format!(".skein.cluster.{name}"));
    prost_build::Config::new()
        .bytes(["."])
        .skip_debug(with_credentials)
        .include_file("packages.rs")
        .compile_fds(descriptors)?;
    Ok(())
}
