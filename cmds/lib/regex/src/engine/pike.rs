//! The matcher that tries all ways at once: slower, but linear in the text for any regular pattern.

use super::program::{Inst, Program};
use super::{Goal, UNSET};
use crate::utf8;

/// Ways through the program in order of preference. Each is a row: the instruction, the position
/// at which it is due (a wide character takes several bytes), then the slots.
type Rows = Vec<usize>;
const HEAD: usize = 2;

enum Task {
    Visit(usize),
    Restore(usize, usize),
}

struct Pike<'a> {
    program: &'a Program,
    text: &'a [u8],
    /// For each instruction, the position at which it was last reached.
    reached: Vec<usize>,
    tasks: Vec<Task>,
    slots: Vec<usize>,
}

/// Finds the leftmost match from `start` on, and fills `found`, which has at least two slots.
pub fn search(
    program: &Program,
    text: &[u8],
    start: usize,
    goal: Goal,
    found: &mut [usize],
) -> bool {
    let reached = vec![UNSET; program.insts.len()];
    let mut pike = Pike { program, text, reached, tasks: Vec::new(), slots: found.to_vec() };
    let (mut rows, mut next) = (Rows::new(), Rows::new());
    let mut has_matched = false;
    for at in start..=text.len() {
        if !(has_matched || (program.utf8 && utf8::splits(text, at))) {
            rows.extend([0, at, at]);
            rows.resize(rows.len() + found.len() - 1, UNSET);
        }
        for row in rows.chunks_exact(HEAD + found.len()) {
            if has_matched && row[HEAD] > found[0] {
                break;
            } else if row[1] > at {
                next.extend_from_slice(row);
            } else if pike.advance(row, goal, &mut next, found) {
                has_matched = true;
                if goal == Goal::First {
                    break;
                }
            }
        }
        std::mem::swap(&mut rows, &mut next);
        next.clear();
        if has_matched && rows.is_empty() {
            break;
        }
    }
    has_matched
}

impl Pike<'_> {
    /// Follows a row until each of its ways has taken a character. Returns whether one matched.
    fn advance(&mut self, row: &[usize], goal: Goal, next: &mut Rows, found: &mut [usize]) -> bool {
        let (text, at) = (self.text, row[1]);
        let mut has_matched = false;
        self.slots.copy_from_slice(&row[HEAD..]);
        self.tasks.push(Task::Visit(row[0]));
        while let Some(task) = self.tasks.pop() {
            let pc = match task {
                Task::Visit(pc) if self.reached[pc] != at => pc,
                Task::Visit(_) => continue,
                Task::Restore(slot, value) => {
                    self.slots[slot] = value;
                    continue;
                }
            };
            self.reached[pc] = at;
            let mut end = None;
            match &self.program.insts[pc] {
                Inst::Byte(byte) => end = (text.get(at) == Some(byte)).then_some(at + 1),
                Inst::Letter(small) => {
                    end = text.get(at).filter(|&byte| byte | 32 == *small).map(|_| at + 1);
                }
                Inst::Class(class) => end = class.step(text, at),
                Inst::Look(look) if !look.holds(text, at) => {}
                Inst::Jump(target) => self.tasks.push(Task::Visit(*target)),
                Inst::Split(split) => {
                    self.tasks.extend(split.targets.map(Task::Visit).into_iter().rev());
                }
                &Inst::Save(slot) if slot < self.slots.len() => {
                    let old = std::mem::replace(&mut self.slots[slot], at);
                    self.tasks.extend([Task::Restore(slot, old), Task::Visit(pc + 1)]);
                }
                Inst::Match => {
                    found.copy_from_slice(&self.slots);
                    found[1] = at;
                    has_matched = true;
                    if goal == Goal::First {
                        self.tasks.clear();
                    }
                }
                _ => self.tasks.push(Task::Visit(pc + 1)),
            }
            if let Some(end) = end {
                next.extend([pc + 1, end]);
                next.extend_from_slice(&self.slots);
            }
        }
        has_matched
    }
}
