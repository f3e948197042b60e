//! The order in which gawk lists keys that are not natural numbers.
//!
//! The order is unspecified, but many scripts print it. It is that of a chained hash table, so it
//! can be worked out from the order of insertion when a loop starts, whatever table holds the keys.

use super::array::{Entry, Key};
use super::value::Value;

const BUCKET_COUNTS: [u32; 14] = [
    13, 127, 1021, 8191, 16381, 32749, 65497, 131_101, 262_147, 524_309, 1_048_583, 2_097_169,
    4_194_319, 8_388_617,
];

pub fn hashed_keys(mut entries: Vec<&Entry>) -> Vec<Value> {
    entries.sort_unstable_by_key(|entry| entry.serial);
    let starts_with_integer =
        entries.first().is_some_and(|first| matches!(first.key(), Key::Integer(_)));
    let (mut integers, mut strings) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry.key() {
            Key::Integer(integer) if starts_with_integer => {
                integers.push((integer_hash(integer), Value::Number(integer.into())));
            }
            _ => {
                let key = entry.key_as_string();
                strings.push((string_hash(&key.bytes(b"")), key));
            }
        }
    }
    arrange(&mut strings, 1);
    arrange(&mut integers, 2);
    strings.into_iter().chain(integers).map(|(_, key)| key).collect()
}

/// The sdbm hash.
fn string_hash(text: &[u8]) -> u32 {
    text.iter().fold(0, |hash, &byte| hash.wrapping_mul(65599).wrapping_add(byte as i8 as u32))
}

/// The final mixing of Paul Hsieh's hash.
fn integer_hash(integer: i32) -> u32 {
    [(3, 5), (4, 17), (25, 6)].into_iter().fold(integer as u32, |hash, (left, right)| {
        let hash = hash ^ (hash << left);
        hash.wrapping_add(hash >> right)
    })
}

/// Puts keys, given oldest first, in the order of a table that grows on reaching three keys a
/// bucket. A chain has its newest link first, and a link holds `per_link` keys.
fn arrange(keys: &mut [(u32, Value)], per_link: usize) {
    for buckets in BUCKET_COUNTS {
        let held = keys.len().min(buckets as usize * 3 - 1);
        let table = &mut keys[..held];
        table.sort_by_cached_key(|(hash, _)| hash % buckets);
        for chain in table.chunk_by_mut(|a, b| a.0 % buckets == b.0 % buckets) {
            chain.chunks_mut(per_link).for_each(<[_]>::reverse);
            chain.reverse();
        }
        if held == keys.len() {
            return;
        }
    }
}
