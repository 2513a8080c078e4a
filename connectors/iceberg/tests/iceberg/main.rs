//! The connector through its contract, on a temporary folder and a scripted REST catalog.

#![cfg(test)]

mod appends;
mod definitions;
mod fixture;
mod reads;
mod rest;
