//! The file scan and the writer through their public interface, on files in a temporary folder.

#![cfg(test)]

mod deletes;
mod evolution;
mod faults;
mod folder;
mod planning;
mod pruning;
mod writing;
