//! The shell's own command line, and its life from start to exit.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::{Call, Error, Exit, Result};

use crate::builtins::LineReader;
use crate::exec::{Frame, Script};
use crate::options::{Options, Switch};
use crate::shell::{Origin, Shell};
use crate::startup::Startup;
use crate::syntax::Parser;
use crate::sys::{cause, signal};
use crate::text::{Bytes, path};
use crate::vars::{VERSION, Value};

const HELP: &str = "\
Usage: sh [OPTION]... [FILE [ARG]...]
       sh [OPTION]... -c SCRIPT [NAME [ARG]...]
Run a script as bash 5.2 does. With no FILE and no -c, read it from standard input.

  -c            take the script from the first operand
  -s            read the script from standard input; the operands are its arguments
  -e            exit when a command fails
  -u            make an unset variable an error
  -x            print each command before it runs
  -n            check the syntax and run nothing
  -o NAME       turn on an option of `set -o`, such as pipefail
  -O NAME       turn on an option of `shopt`, such as globstar
  -l            read the profile first
  -i            read ~/.bashrc first; there is never a prompt
      --help    print this and exit
      --version print the version and exit

The other letters of `set` work too, and + in place of - turns an option off.
";

#[derive(Default)]
struct Invocation {
    options: Options,
    /// The origin that an option asked for.
    origin: Option<Origin>,
    startup: Startup,
    operands: Vec<Bytes>,
}

enum Request {
    Run(Invocation),
    Print(String),
}

fn parse(mut words: impl Iterator<Item = Bytes>) -> Result<Request> {
    let mut invocation = Invocation::default();
    while let Some(word) = words.next() {
        match &word[..] {
            b"--help" => return Ok(Request::Print(HELP.into())),
            b"--version" => {
                return Ok(Request::Print(format!(
                    "sh (agentbox), compatible with GNU bash, version {VERSION}\n"
                )));
            }
            b"--noediting" => {}
            b"--norc" => invocation.startup.skips_rc = true,
            b"--noprofile" => invocation.startup.skips_profile = true,
            b"--rcfile" | b"--init-file" => invocation.startup.rc_file = words.next(),
            b"--login" => invocation.options.set(Switch::LoginShell, true),
            b"--posix" => invocation.options.set(Switch::Posix, true),
            b"--verbose" => invocation.options.set(Switch::Verbose, true),
            b"--" | b"-" => break,
            [b'-', b'-', ..] => return Err(Error::usage(bytes![word, ": invalid option"])),
            [sign @ (b'-' | b'+'), letters @ ..] => {
                letters
                    .iter()
                    .try_for_each(|&letter| invocation.take(*sign, letter, &mut words))?;
            }
            _ => {
                invocation.operands.push(word);
                break;
            }
        }
    }
    invocation.operands.extend(words);
    Ok(Request::Run(invocation))
}

impl Invocation {
    fn take(
        &mut self,
        sign: u8,
        letter: u8,
        words: &mut impl Iterator<Item = Bytes>,
    ) -> Result<()> {
        let (switch, name) = match letter {
            b'c' | b's' => {
                self.origin = self.origin.filter(|_| letter == b's').or(Some(if letter == b'c' {
                    Origin::Argument
                } else {
                    Origin::Stdin
                }));
                return Ok(());
            }
            b'l' => (Some(Switch::LoginShell), Bytes::new()),
            b'i' => (Some(Switch::Interactive), Bytes::new()),
            b'o' | b'O' => {
                let name = words.next().ok_or_else(|| {
                    Error::usage(bytes![[sign, letter], ": option requires an argument"])
                })?;
                (
                    Switch::named(if letter == b'o' { Switch::SET } else { Switch::SHOPT }, &name),
                    name,
                )
            }
            _ => (Switch::lettered(letter), vec![sign, letter]),
        };
        let switch = switch.ok_or_else(|| Error::usage(bytes![name, ": invalid option"]))?;
        if sign == b'-' && switch.is_unsupported() {
            return Err(Error::new(bytes![name, ": not supported"]));
        }
        self.options.set(switch, sign == b'-');
        Ok(())
    }
}

fn read_script(shell: &Shell, name: &[u8]) -> Result<Bytes> {
    let found = shell.find_script(name).filter(|_| !path(name).exists());
    match crate::exec::read_file(found.as_deref().unwrap_or(name)) {
        Ok(text)
            if text.iter().take(80).take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0) =>
        {
            Err(Error::new(bytes![name, ": cannot execute binary file"]).with_exit(126))
        }
        Ok(text) => Ok(text),
        Err(error) => {
            let code = if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
            Err(Error::new(bytes![name, ": ", cause(error)]).with_exit(code))
        }
    }
}

/// Appends one line of standard input, and leaves the rest for the script's commands to read.
fn read_line(text: &mut Bytes) -> bool {
    let (start, mut reader) = (text.len(), LineReader::new(0));
    loop {
        match reader.byte() {
            Ok(Some(0)) => {}
            Ok(Some(byte)) => {
                text.push(byte);
                if byte == b'\n' {
                    return true;
                }
            }
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Ok(None) | Err(_) => return text.len() > start,
        }
    }
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let Invocation { options, origin, startup, operands } =
        match parse(call.args().iter().map(|word| word.as_bytes().into()))? {
            Request::Run(invocation) => invocation,
            Request::Print(text) => {
                call.out.write_all(text.as_bytes())?;
                return Ok(Exit::SUCCESS);
            }
        };
    signal::forget_pending();
    // Left ignored, it would have the kernel discard the statuses of commands.
    signal::set(libc::SIGCHLD, signal::Disposition::Default);
    let origin = origin.unwrap_or(if operands.is_empty() { Origin::Stdin } else { Origin::File });
    let (name, pid) = (call.arg0().as_bytes().into(), std::process::id() as i32);
    let mut shell = Shell { origin, options, name, pid, ..Shell::default() };
    shell.import(std::env::vars_os());
    shell.join_session();
    if shell.has(Switch::Interactive) && shell.vars.text("PS1").is_none() {
        // Start-up files test it to learn whether they are wanted.
        shell.vars.put("PS1", Value::Scalar(br"\s-\v\$ ".into()));
    }
    let mut operands = operands.into_iter();
    let mut parser = match origin {
        Origin::Stdin => Parser::streaming(read_line, shell.dialect()),
        Origin::Argument => {
            let text =
                operands.next().ok_or_else(|| Error::new("-c: option requires an argument"))?;
            shell.name = operands.next().unwrap_or(shell.name);
            shell.vars.put("BASH_EXECUTION_STRING", Value::Scalar(text.clone()));
            Parser::new(text, 1, shell.dialect())
        }
        Origin::File => {
            shell.name = operands.next().unwrap_or_default();
            let source = shell.name[..].into();
            shell.frames.push(Frame {
                name: b"main".into(),
                source,
                call_line: 0,
                arguments: None,
                options: None,
            });
            Parser::new(read_script(&shell, &shell.name)?, 1, shell.dialect())
        }
    };
    shell.positional = Vec::from_iter(operands).into();
    let result = shell
        .read_startup_files(startup)
        .and_then(|()| shell.run_parser(&mut parser, Script::Main));
    let status = shell.finish(result);
    shell.leave_session();
    // The process ends next, so freeing would only cost time.
    std::mem::forget(shell);
    Ok(Exit::new(status))
}
