//! Calls of the program's functions, and their frames.

use super::execute::make_array;
use super::{Machine, Outcome, fatal, lossy};
use crate::ast::Builtin;
use crate::bytecode::{Code, Register};
use crate::cli::Dialect;
use crate::runtime::value::Value;

/// Frames are on the heap: this only stops a runaway recursion before memory does.
const MAX_CALL_DEPTH: usize = 1_000_000;
/// `getline` in `ENDFILE` and sorting functions run the loop inside itself, on the real stack.
const MAX_NESTED_RUNS: usize = 64;

pub struct Frame {
    function: usize,
    pub return_address: usize,
    pub result: Register,
    loops: usize,
}

pub struct Calls {
    frames: Vec<Frame>,
    /// How many frames each function has.
    active: Vec<usize>,
    /// The registers of outer calls of functions that were entered again.
    saved: Vec<Value>,
    pub arguments: Vec<Value>,
    runs: usize,
}

impl Calls {
    pub fn new(code: &Code) -> Self {
        let active = vec![0; code.functions.len()];
        Self { frames: Vec::new(), active, saved: Vec::new(), arguments: Vec::new(), runs: 0 }
    }
}

impl Machine<'_> {
    /// Runs until `Halt`. If it stops early, the calls and loops that it began are ended.
    #[inline]
    pub(super) fn run_from(&mut self, address: usize) -> Outcome {
        self.run_within(self.calls.frames.len(), address)
    }

    #[inline]
    fn run_within(&mut self, frames: usize, address: usize) -> Outcome {
        if self.calls.runs == MAX_NESTED_RUNS {
            return fatal(format!("rules or sorts are nested more than {MAX_NESTED_RUNS} deep"));
        }
        let loops = self.loops.len();
        self.calls.runs += 1;
        let outcome = self.execute(address);
        self.calls.runs -= 1;
        if outcome.is_err() {
            while self.calls.frames.len() > frames {
                self.leave();
            }
            self.loops.truncate(loops);
        }
        outcome
    }

    /// Calls a function with [`Calls::arguments`], and waits for its result.
    pub(super) fn call_function(&mut self, function: usize) -> Outcome<f64> {
        // The last instruction halts, and the last register is spare.
        let (frames, result) = (self.calls.frames.len(), self.registers.len() as Register - 1);
        let entry = self.enter(function, self.code.ops.len() - 1, result)?;
        self.run_within(frames, entry).map(|()| self.number(result))
    }

    /// Starts an indirect call, whose first operand is the name. Returns where to go on.
    #[inline(never)]
    pub(super) fn call_named(
        &mut self,
        to: Register,
        operands: &[Register],
        next: usize,
    ) -> Outcome<usize> {
        let (name, arguments) = (self.text(operands[0]), &operands[1..]);
        let (name, functions) = (lossy(&name), &self.code.functions);
        let name = name.strip_prefix("awk::").unwrap_or(&name);
        if let Some(number) = functions.iter().position(|function| function.name == name) {
            for (&argument, &takes_array) in arguments.iter().zip(&functions[number].takes_array) {
                if takes_array {
                    make_array(self.slot(argument));
                }
                self.calls.arguments.push(self.get(argument).clone());
            }
            return self.enter(number, next, to);
        }
        let is_gnu = self.settings.reading.dialect == Dialect::Gnu;
        let Some(builtin) = Builtin::named(name).filter(|_| is_gnu) else {
            return fatal(format!("function `{name}' not defined"));
        };
        match (builtin, arguments.len()) {
            (Builtin::Sub | Builtin::Gsub, _) | (Builtin::Gensub, 3) | (Builtin::Length, 0) => {
                fatal(format!("this indirect call of {name} is not supported"))
            }
            (_, count) if !builtin.arity().contains(&count) => {
                fatal(format!("{name}: called with {count} arguments"))
            }
            _ => self.builtin(builtin, to, arguments).map(|()| next),
        }
    }

    /// Pushes a frame, and returns where the function starts.
    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        number: usize,
        return_address: usize,
        result: Register,
    ) -> Outcome<usize> {
        let (function, calls) = (&self.code.functions[number], &mut self.calls);
        if calls.frames.len() == MAX_CALL_DEPTH {
            return fatal(format!("function calls are nested more than {MAX_CALL_DEPTH} deep"));
        }
        if calls.active[number] > 0 {
            calls.saved.extend(
                function
                    .registers
                    .iter()
                    .map(|&register| std::mem::take(&mut self.registers[register])),
            );
        }
        calls.active[number] += 1;
        calls.frames.push(Frame {
            function: number,
            return_address,
            result,
            loops: self.loops.len(),
        });
        for (register, value) in function.parameters.clone().zip(calls.arguments.drain(..)) {
            self.registers[register].replace(value);
        }
        Ok(function.entry as usize)
    }

    #[inline(always)]
    pub(super) fn leave(&mut self) -> Option<Frame> {
        let calls = &mut self.calls;
        let frame = calls.frames.pop()?;
        let function = &self.code.functions[frame.function];
        calls.active[frame.function] -= 1;
        if calls.active[frame.function] > 0 {
            let saved = calls.saved.drain(calls.saved.len() - function.registers.len()..);
            for (&register, value) in function.registers.iter().zip(saved) {
                self.registers[register].replace(value);
            }
        } else {
            self.registers[function.parameters.clone()].fill_with(Value::default);
        }
        self.loops.truncate(frame.loops);
        Some(frame)
    }
}
