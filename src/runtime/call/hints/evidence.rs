//! What is known of the things that one call was refused.

use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::files::is_optional_change;
use crate::base::lock;
use crate::sandbox::Refusal;

/// More of one kind than this say nothing new.
const MOST_OF_A_KIND: usize = 8;

#[derive(Default)]
pub(in crate::runtime::call) struct Evidence {
    refusals: Mutex<Vec<Refusal>>,
    /// Built-in tools' complaints, each with its tool's directory.
    denials: Mutex<Vec<(String, PathBuf)>>,
    has_run_program: AtomicBool,
}

/// The ends of a call's output.
#[derive(Default)]
pub(in crate::runtime::call) struct OutputTails {
    pub stdout: String,
    pub stderr: String,
}

impl OutputTails {
    pub(super) fn contain(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.stderr.contains(word) || self.stdout.contains(word))
    }
}

impl Evidence {
    pub fn add_refusal(&self, refusal: Refusal) {
        let mut refusals = lock(&self.refusals);
        let count =
            refusals.iter().filter(|it| discriminant(*it) == discriminant(&refusal)).count();
        let is_noise = matches!(&refusal, Refusal::Outside(path) if is_optional_change(path));
        if count < MOST_OF_A_KIND && !is_noise && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }

    pub fn add_denial(&self, mut message: String, dir: PathBuf) {
        message.truncate(message.floor_char_boundary(super::SEARCHED_BYTES));
        let mut denials = lock(&self.denials);
        if denials.len() < 4 * MOST_OF_A_KIND {
            denials.push((message, dir));
        }
    }

    pub fn note_program(&self) {
        self.has_run_program.store(true, Relaxed);
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.refusals).is_empty() && lock(&self.denials).is_empty() && !self.has_run_program()
    }

    pub(super) fn refusals(&self) -> Vec<Refusal> {
        lock(&self.refusals).clone()
    }

    pub(super) fn denials(&self) -> Vec<(String, PathBuf)> {
        lock(&self.denials).clone()
    }

    pub(super) fn has_run_program(&self) -> bool {
        self.has_run_program.load(Relaxed)
    }
}
