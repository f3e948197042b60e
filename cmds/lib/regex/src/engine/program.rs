//! A compiled pattern, and what is worked out about it to spare the matcher dead ends.

use crate::class::{ByteSet, Class};
use crate::tree::{Look, UNBOUNDED};

/// How many instructions are followed to find what can come next, before anything is assumed.
const LOOKAHEAD: usize = 48;

#[derive(Clone, Debug)]
pub enum Inst {
    Byte(u8),
    /// A small ASCII letter, in either case.
    Letter(u8),
    Class(Box<Class>),
    Run(Box<Run>),
    Look(Look),
    Split(Box<Split>),
    Jump(usize),
    /// Records the position in a slot.
    Save(usize),
    /// Ends a group, whose start waited in `from` so that a reference never sees half of it.
    Close {
        group: usize,
        from: usize,
    },
    /// If the position is still the slot's, a loop is stuck: goes to `exit`, or fails with none.
    Progress {
        slot: usize,
        exit: Option<usize>,
    },
    Backref {
        group: usize,
        fold: bool,
    },
    Back(usize),
    /// Records the position in a slot, and the number of pending choices in the next.
    Enter(usize),
    /// Forgets the choices made since the `Enter`, and with `rewind` returns to its position.
    Cut {
        slot: usize,
        rewind: bool,
    },
    Origin,
    Skip,
    IsSet(usize),
    /// Goes to `target`. The slot `frame` holds the number of the call in progress.
    Call {
        target: usize,
        frame: usize,
    },
    /// Goes back to after the call in progress, with the groups as they were there.
    Return {
        frame: usize,
    },
    Fail,
    Match,
}

/// A greedy repetition of one class.
#[derive(Clone, Debug)]
pub struct Run {
    pub class: Class,
    pub min: u32,
    pub max: u32,
    /// What may follow, or `None` if a shorter run can never do better.
    pub follow: Option<NextBytes>,
}

/// A choice of two ways, the preferred first.
#[derive(Clone, Debug)]
pub struct Split {
    pub targets: [usize; 2],
    pub guards: [NextBytes; 2],
}

/// What the text must go on with for a way through the program to succeed.
#[derive(Clone, Copy, Debug, Default)]
pub struct NextBytes {
    pub bytes: ByteSet,
    at_end: bool,
}

impl NextBytes {
    pub const OPEN: Self = Self { bytes: ByteSet::ALL, at_end: true };

    #[inline]
    pub fn admits(&self, text: &[u8], at: usize) -> bool {
        text.get(at).map_or(self.at_end, |&byte| self.bytes.has(byte))
    }
}

#[derive(Debug)]
pub struct Program {
    pub insts: Vec<Inst>,
    /// Two for the match and for each group, then the matcher's own.
    pub slots: usize,
    pub reported_slots: usize,
    pub utf8: bool,
    /// Whether the Pike VM can run it.
    pub is_regular: bool,
    pub has_backrefs: bool,
    /// Whether a match depends on where the search began.
    pub is_contextual: bool,
    pub first: NextBytes,
}

impl Program {
    /// Fills in the guards.
    pub fn analyse(&mut self) {
        for pc in 0..self.insts.len() {
            match &self.insts[pc] {
                Inst::Split(split) => {
                    let guards = split.targets.map(|target| self.guard(target, LOOKAHEAD));
                    if let Inst::Split(split) = &mut self.insts[pc] {
                        split.guards = guards;
                    }
                }
                Inst::Run(run) => {
                    let follow = self.guard(pc + 1, LOOKAHEAD);
                    let gives_back = run.min < run.max
                        && follow.bytes.meets(&run.class.first_bytes())
                        && !matches!(self.after_saves(pc + 1), Inst::Match);
                    if let Inst::Run(run) = &mut self.insts[pc] {
                        run.follow = gives_back.then_some(follow);
                    }
                }
                _ => {}
            }
        }
        self.first = self.guard(0, LOOKAHEAD + 2 * self.insts.len());
    }

    /// Whether a match can start only at the start of the text.
    #[inline]
    pub fn is_anchored(&self) -> bool {
        matches!(self.after_saves(0), Inst::Look(Look::Start))
    }

    /// The class that the pattern starts by repeating. If no match starts at one member of a row
    /// of them, none starts at the rest.
    #[inline]
    pub fn leading_run(&self) -> Option<&Class> {
        match self.after_saves(0) {
            Inst::Run(run) if run.max == UNBOUNDED && !self.has_backrefs && !self.is_contextual => {
                Some(&run.class)
            }
            _ => None,
        }
    }

    #[inline]
    fn after_saves(&self, mut pc: usize) -> &Inst {
        while matches!(self.insts[pc], Inst::Save(_) | Inst::Close { .. }) {
            pc += 1;
        }
        &self.insts[pc]
    }

    fn guard(&self, mut pc: usize, most_steps: usize) -> NextBytes {
        let mut guard = NextBytes::default();
        let mut pending = Vec::new();
        for _ in 0..most_steps {
            let mut next = None;
            match &self.insts[pc] {
                Inst::Byte(byte) => guard.bytes.add(*byte),
                Inst::Letter(small) => {
                    guard.bytes.add(*small);
                    guard.bytes.add(small.to_ascii_uppercase());
                }
                Inst::Class(class) => guard.bytes.add_all(class.first_bytes()),
                Inst::Run(run) => {
                    guard.bytes.add_all(run.class.first_bytes());
                    next = (run.min == 0).then_some(pc + 1);
                }
                Inst::Look(Look::End) => guard.at_end = true,
                Inst::Look(Look::LineEnd(terminator)) => {
                    guard.at_end = true;
                    guard.bytes.add(*terminator);
                }
                Inst::Split(split) => {
                    pending.push(split.targets[1]);
                    next = Some(split.targets[0]);
                }
                Inst::Jump(target) => next = Some(*target),
                Inst::Look(_) | Inst::Save(_) | Inst::Close { .. } | Inst::Enter(_) => {
                    next = Some(pc + 1)
                }
                _ => break,
            }
            match next.or_else(|| pending.pop()) {
                Some(next) => pc = next,
                None => return guard,
            }
        }
        NextBytes::OPEN
    }
}
