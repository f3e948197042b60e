//! The matcher that tries one way at a time. It is the fastest, and gives up when it is not.

use super::program::{Inst, Program, Run};
use super::{Goal, UNSET};
use crate::tree::UNBOUNDED;
use crate::utf8;

/// The search took more steps or memory than its allowance.
pub struct GaveUp;

/// How much a search may spend. The steps grow with how far into the text it has come.
struct Allowance {
    steps: usize,
    steps_per_byte: usize,
    frames: usize,
}

/// For a pattern that the Pike VM can take over.
const SHORT: Allowance = Allowance { steps: 4096, steps_per_byte: 64, frames: 1 << 18 };
/// For one that it cannot.
const LONG: Allowance = Allowance { steps: 100_000_000, steps_per_byte: 256, frames: 1 << 23 };

#[derive(Clone, Copy, Debug)]
enum Frame {
    Resume {
        pc: u32,
        at: usize,
    },
    /// The run at `pc` can still end anywhere from `least` to just before `at`.
    Shorten {
        pc: u32,
        at: usize,
        least: usize,
    },
    Restore {
        slot: u32,
        value: usize,
    },
    /// To come back to this ends the attempt, and the next starts at `at`.
    Skip {
        at: usize,
    },
}

/// The memory of a search, kept for the next.
#[derive(Debug, Default)]
pub struct Backtracker {
    stack: Vec<Frame>,
    slots: Vec<usize>,
    /// The steps that the last search took.
    pub steps: usize,
    origin: usize,
    farthest: usize,
    /// Where the next attempt may start.
    skipped_to: usize,
    /// For each call of a group, where it returns to and then the slots as it found them.
    calls: Vec<usize>,
}

impl Backtracker {
    /// Finds the leftmost match from `start` on, and puts as many of its slots as fit in `found`.
    pub fn search(
        &mut self,
        program: &Program,
        text: &[u8],
        start: usize,
        goal: Goal,
        found: &mut [usize],
    ) -> Result<bool, GaveUp> {
        (self.steps, self.origin, self.farthest) = (0, start, start);
        self.slots.resize(program.slots, UNSET);
        self.skipped_to = 0;
        let is_anchored = program.is_anchored();
        let mut at = start;
        while at <= text.len() {
            if !is_anchored {
                let skipped = text[at..].iter().position(|&byte| program.first.bytes.has(byte));
                at = skipped.map_or(text.len(), |skipped| at + skipped);
            }
            if program.first.admits(text, at) && !(program.utf8 && utf8::splits(text, at)) {
                if self.attempt(program, text, at, goal, found)? {
                    return Ok(true);
                }
                if let Some(class) = program.leading_run() {
                    while let Some(next) = class.step(text, at) {
                        at = next;
                    }
                }
            }
            if is_anchored {
                break;
            }
            at = self.skipped_to.max(at + 1);
        }
        Ok(false)
    }

    #[inline]
    fn attempt(
        &mut self,
        program: &Program,
        text: &[u8],
        mut at: usize,
        goal: Goal,
        found: &mut [usize],
    ) -> Result<bool, GaveUp> {
        self.stack.clear();
        self.calls.clear();
        self.slots.fill(UNSET);
        self.slots[0] = at;
        let mut best = None;
        let mut pc = 0;
        loop {
            let inst = &program.insts[pc];
            pc += 1;
            let next = match inst {
                Inst::Byte(byte) => (text.get(at) == Some(byte)).then_some(at + 1),
                Inst::Letter(small) => {
                    text.get(at).is_some_and(|byte| byte | 32 == *small).then_some(at + 1)
                }
                Inst::Class(class) => class.step(text, at),
                Inst::Run(run) => self.run(run, pc - 1, text, at),
                Inst::Look(look) => look.holds(text, at).then_some(at),
                Inst::Save(slot) => {
                    self.save(*slot, at);
                    continue;
                }
                Inst::Jump(target) => {
                    pc = *target;
                    continue;
                }
                Inst::Split(split) => {
                    let is_preferred = split.guards[0].admits(text, at);
                    if is_preferred && split.guards[1].admits(text, at) {
                        self.stack.push(Frame::Resume { pc: split.targets[1] as u32, at });
                    }
                    pc = split.targets[usize::from(!is_preferred)];
                    self.steps += usize::from(is_preferred);
                    if self.stack.len() > SHORT.frames {
                        self.check(program, at)?;
                    }
                    continue;
                }
                Inst::Match => {
                    if best < Some(at) {
                        best = Some(at);
                        self.slots[1] = at;
                        found.iter_mut().zip(&self.slots).for_each(|(to, from)| *to = *from);
                    }
                    if goal == Goal::First || at == text.len() {
                        return Ok(true);
                    }
                    None
                }
                rare => self.rare(rare, &mut pc, text, at, program.utf8),
            };
            if let Some(next) = next {
                at = next;
                continue;
            }
            self.steps += 1;
            self.farthest = self.farthest.max(at);
            if self.steps > SHORT.steps {
                self.check(program, at)?;
            }
            match self.retreat(program, text) {
                Some(choice) => (pc, at) = choice,
                None => return Ok(best.is_some()),
            }
        }
    }

    #[inline]
    fn check(&self, program: &Program, at: usize) -> Result<(), GaveUp> {
        let allowance = if program.is_regular { &SHORT } else { &LONG };
        let covered = self.farthest.max(at) - self.origin;
        let steps = allowance.steps + allowance.steps_per_byte * covered;
        if self.steps > steps || self.stack.len() > allowance.frames { Err(GaveUp) } else { Ok(()) }
    }

    #[inline]
    fn save(&mut self, slot: usize, value: usize) {
        let old = std::mem::replace(&mut self.slots[slot], value);
        if !self.stack.is_empty() {
            self.stack.push(Frame::Restore { slot: slot as u32, value: old });
        }
    }

    #[inline]
    fn run(&mut self, run: &Run, pc: usize, text: &[u8], start: usize) -> Option<usize> {
        let mut at = start;
        for _ in 0..run.min {
            at = run.class.step(text, at)?;
        }
        let least = at;
        if run.max == UNBOUNDED {
            while let Some(next) = run.class.step(text, at) {
                at = next;
            }
        } else {
            for _ in run.min..run.max {
                let Some(next) = run.class.step(text, at) else { break };
                at = next;
            }
        }
        self.steps += at - start;
        if at > least && run.follow.is_some() {
            self.stack.push(Frame::Shorten { pc: pc as u32, at, least });
        }
        Some(at)
    }

    /// Goes back to the latest choice that has a way left.
    #[inline]
    fn retreat(&mut self, program: &Program, text: &[u8]) -> Option<(usize, usize)> {
        loop {
            match self.stack.pop()? {
                Frame::Skip { at } => {
                    self.skipped_to = at;
                    return None;
                }
                Frame::Resume { pc, at } => return Some((pc as usize, at)),
                Frame::Restore { slot, value } => self.slots[slot as usize] = value,
                Frame::Shorten { pc, at, least } => {
                    if let Inst::Run(run) = &program.insts[pc as usize]
                        && let Some(follow) = &run.follow
                        && let Some(at) = (least..at).rfind(|&at| {
                            follow.bytes.has(text[at])
                                && !(run.class.is_wide() && utf8::splits(text, at))
                        })
                    {
                        self.stack.push(Frame::Shorten { pc, at, least });
                        return Some((pc as usize + 1, at));
                    }
                }
            }
        }
    }

    /// Carries out an instruction that few patterns have, and returns the new position.
    #[inline(never)]
    fn rare(
        &mut self,
        inst: &Inst,
        pc: &mut usize,
        text: &[u8],
        at: usize,
        utf8: bool,
    ) -> Option<usize> {
        match *inst {
            Inst::Close { group, from } => {
                self.save(2 * group, self.slots[from]);
                self.save(2 * group + 1, at);
            }
            Inst::Progress { slot, exit } if self.slots[slot] == at => *pc = exit?,
            Inst::Backref { group, fold } => {
                let wanted = text.get(self.slots[2 * group]..self.slots[2 * group + 1])?;
                self.steps += wanted.len() / 32;
                return repeated(wanted, &text[at..], fold, utf8).map(|length| at + length);
            }
            Inst::Back(count) => {
                return (0..count).try_fold(at, |at, _| {
                    let wide = utf8::last(&text[..at]).filter(|_| utf8);
                    at.checked_sub(wide.map_or(1, char::len_utf8))
                });
            }
            Inst::Enter(slot) => {
                self.save(slot, at);
                self.save(slot + 1, 0);
                self.slots[slot + 1] = self.stack.len();
            }
            Inst::Cut { slot, rewind } => {
                let is_choice = |frame: &mut Frame| !matches!(frame, Frame::Restore { .. });
                self.stack.extract_if(self.slots[slot + 1].., is_choice).for_each(drop);
                return Some(if rewind { self.slots[slot] } else { at });
            }
            Inst::Fail => return None,
            Inst::Origin if at != self.origin => return None,
            Inst::IsSet(group) if self.slots[2 * group + 1] == UNSET => return None,
            Inst::Skip => self.stack.push(Frame::Skip { at }),
            Inst::Call { .. } if self.calls.len() > LONG.frames => {
                // This uses up the allowance.
                self.steps = usize::MAX / 2;
                return None;
            }
            Inst::Call { target, frame } => {
                let call = self.calls.len();
                self.calls.push(std::mem::replace(pc, target));
                self.calls.extend(&self.slots);
                self.save(frame, call);
            }
            Inst::Return { frame } => {
                let call = self.slots[frame];
                *pc = self.calls[call];
                (1..self.slots.len()).for_each(|slot| self.save(slot, self.calls[call + 1 + slot]));
            }
            _ => {}
        }
        Some(at)
    }
}

/// The length of the start of `text` that repeats `wanted`.
fn repeated(wanted: &[u8], text: &[u8], fold: bool, utf8: bool) -> Option<usize> {
    if fold
        && utf8
        && let Ok(wanted) = str::from_utf8(wanted)
    {
        return wanted.chars().try_fold(0, |length, wanted| {
            let seen = utf8::first(&text[length..])?;
            (utf8::upper(seen) == utf8::upper(wanted)).then_some(length + seen.len_utf8())
        });
    }
    let seen = text.get(..wanted.len())?;
    (seen == wanted || (fold && seen.eq_ignore_ascii_case(wanted))).then_some(wanted.len())
}
