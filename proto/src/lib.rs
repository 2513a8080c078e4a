//! Messages that leave the process: tickets, handles, scan recipes, splits and the tasks of workers.
//!
//! Each file in `skein/` is one module here.

include!(concat!(env!("OUT_DIR"), "/packages.rs"));

pub use skein::*;
