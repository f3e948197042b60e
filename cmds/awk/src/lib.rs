//! The awk language, as POSIX defines it and gawk extends it.
//!
//! A program passes through the lexer, the parser, the resolver and the compiler, and its
//! bytecode runs on the register machine in `vm`.

#![deny(unsafe_code)]

mod ast;
mod bytecode;
mod cli;
mod compiler;
mod effects;
#[doc(hidden)]
pub mod fuzz;
mod lexer;
mod parser;
mod program_files;
mod resolver;
mod runtime;
mod source;
mod vm;

use agentbox_tool::{Call, Cap, Exit, Group, Result, Tool};

use bytecode::Code;
use runtime::chars::Reading;
use source::Mistake;

/// The tools of this crate.
pub const TOOLS: &[Tool] = &[Tool::new("awk", run)
    .aliases(&["gawk"])
    .synopsis("Process records and fields with an awk program")
    .usage("awk [-F FS] [-v NAME=VALUE]... PROGRAM [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::Destructive, Cap::SpawnsProcesses])
    .effects(effects::of)
    .fails_with(2)];

fn run(call: &mut Call) -> Result<Exit> {
    let invocation = cli::parse(call)?;
    invocation.notation.adopt();
    let source = &invocation.source;
    let mut warnings = Vec::new();
    let translated = translate(&source.text, invocation.reading, &mut warnings);
    for Mistake { at, message } in warnings {
        call.warn(format!("{}: warning: {message}", source.locate(at)));
    }
    match translated {
        Ok(code) => vm::run(call, &code, &invocation),
        Err(mistake) => {
            source.explain(&mistake).into_iter().for_each(|line| call.warn(line));
            Ok(Exit::FAILURE)
        }
    }
}

fn translate(text: &[u8], reading: Reading, warnings: &mut Vec<Mistake>) -> Result<Code, Mistake> {
    let tokens = lexer::tokenize(text, reading.dialect, warnings)?;
    with_stack_for(tokens.len(), || {
        let (program, _) = parser::parse(tokens)?;
        let mut symbols = resolver::resolve(&program)?;
        warnings.append(&mut symbols.warnings);
        compiler::compile(&program, symbols, reading)
    })
}

/// Runs `passes` on a stack that can take the highest tree that so many tokens make.
fn with_stack_for<T>(tokens: usize, passes: impl FnOnce() -> T) -> T {
    /// More than any pass needs for one level of the tree, even unoptimised.
    const STACK_PER_LEVEL: usize = 16 * 1024;
    const LEVELS_ON_OWN_STACK: usize = 64;
    let levels = tokens.min(parser::MAX_DEPTH);
    if levels <= LEVELS_ON_OWN_STACK {
        passes()
    } else {
        stacker::grow(levels * STACK_PER_LEVEL, passes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translates(text: &str) -> bool {
        let encoding = runtime::chars::Encoding::Utf8;
        let reading = Reading { encoding, dialect: cli::Dialect::Gnu, ignore_case: false };
        translate(format!("{text}\n").as_bytes(), reading, &mut Vec::new()).is_ok()
    }

    #[test]
    fn any_run_of_tokens_is_compiled_or_refused() {
        let words: Vec<_> =
            "x y[ ] ( ) { } ; , 1 \"s\" /r/ $ ++ - ! = += < > | ? : ~ in if else for \
            while do getline print delete length sub( f( @ |& function return \n"
                .split(' ')
                .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut program =
            || (0..rng.usize(1..9)).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>();
        let compiled =
            (0..30_000).filter(|_| translates(&format!("{{ {} }}", program().join(" ")))).count();
        assert!((500..15_000).contains(&compiled), "{compiled}");
    }

    #[test]
    fn nesting_is_refused_past_the_limit_and_not_before() {
        for (open, close) in
            [("(", ")"), ("!", ""), ("$", ""), ("x=", ""), ("", "+1"), ("int(", ")")]
        {
            let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
            assert!(translates(&nested(parser::MAX_DEPTH - 10)), "{open}{close}");
            assert!(!translates(&nested(parser::MAX_DEPTH + 10)), "{open}{close}");
        }
    }
}
