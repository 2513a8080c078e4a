//! An allocator that counts, and records that claim or stand for far more than they hold.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use serde_json::json;
use skein_records::{Format, Writer};

use crate::support::{avro_format, latest, long, protobuf, whole_decoder, with_json_structs};

thread_local! {
    /// Bytes that this thread has allocated and not freed, and the most that has been.
    static IN_USE: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (now, peak) = IN_USE.get();
    IN_USE.set((now + bytes, peak.max(now + bytes)));
}

// SAFETY: every call goes on to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most bytes that `work` held at once.
pub(crate) fn peak_allocation<T>(work: impl FnOnce() -> T) -> (T, usize) {
    IN_USE.set((0, 0));
    let outcome = work();
    (outcome, IN_USE.get().1.unsigned_abs())
}

fn refusal_and_peak(format: &Format, message: &[u8]) -> (String, usize) {
    let mut decoder = whole_decoder(format);
    let (outcome, peak) = peak_allocation(|| decoder.decode(Writer::PINNED, message));
    (outcome.unwrap_err().message().to_owned(), peak)
}

#[test]
fn the_allocator_counts_the_peak() {
    let ((), peak) = peak_allocation(|| (0..3).for_each(|_| drop(vec![1_u8; 5000])));
    assert_eq!(peak, 5000);
}

#[test]
fn a_length_is_never_believed_before_its_bytes_are_seen() {
    let claims_a_gigabyte = b"\x0a\x80\x80\x80\x80\x04abc";
    for (format, message) in [
        (avro_format(&json!("bytes")), long(1 << 30)),
        (avro_format(&json!({"type": "array", "items": "long"})), long(1 << 30)),
        (latest(protobuf(1, "message M { optional bytes b = 1; }")), claims_a_gigabyte.into()),
        (latest(protobuf(1, "message M { repeated int64 n = 1; }")), claims_a_gigabyte.into()),
    ] {
        let (refusal, peak) = refusal_and_peak(&format, &message);
        assert!(peak < 1024, "{peak} bytes for {refusal}");
    }
}

#[test]
fn defaults_cannot_take_a_record_past_its_limit() {
    let text = format!(
        r#"message M {{ repeated Item items = 1; }} message Item {{ optional string s = 1 [default = "{}"]; }}"#,
        "x".repeat(1 << 20)
    );
    let (refusal, peak) = refusal_and_peak(&latest(protobuf(1, &text)), &b"\x0a\x00".repeat(5000));
    assert_eq!(refusal, r#"items that expand beyond 256 MiB in field "items[256].s""#);
    // A buffer grows by doubling, so it may have as much room again as it has filled.
    assert!(peak < 2 * (256 << 20), "{peak}");
}

#[test]
fn a_decoder_that_has_warmed_up_allocates_only_to_grow_its_columns() {
    let text = "syntax = 'proto3'; message M { map<string, int32> m = 1; N n = 2; } message N { repeated int32 r = 1; }";
    let message = b"\x0a\x05\x0a\x01a\x10\x01\x0a\x05\x0a\x01b\x10\x02\x12\x04\x0a\x02\x01\x02";
    for format in [latest(protobuf(1, text)), with_json_structs(protobuf(1, text))] {
        let mut decoder = whole_decoder(&format);
        (0..100).for_each(|_| decoder.decode(Writer::PINNED, message).unwrap());
        decoder.finish().unwrap();
        assert_eq!(peak_allocation(|| decoder.decode(Writer::PINNED, message)), (Ok(()), 0));
    }
}
