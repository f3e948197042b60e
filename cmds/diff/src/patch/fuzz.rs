//! The way in for `tests/fuzz`.

use super::args::Args;
use super::parse::Reader;

/// Reads every hunk of a patch, under the options that the bits of `choice` select.
pub fn patch(choice: u8, text: &[u8]) {
    let args = Args {
        file: (choice & 1 != 0).then(|| "f".into()),
        strip: (choice & 2 != 0).then_some(1),
        binary: choice & 4 != 0,
        ..Args::default()
    };
    let mut reader = Reader::new(text);
    while let Ok(Some(diff)) = reader.next_diff(&args) {
        loop {
            match reader.next_hunk(diff.format) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(_) => return,
            }
        }
    }
}
