//! `set`, `shopt` and `shift`.

use super::declare::list_everything;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::text::Bytes;

impl Shell {
    fn switch(&mut self, switch: Switch, name: &[u8], on: bool) -> Flow {
        if on && switch.is_unsupported() {
            self.reject(bytes![name, ": not supported"]);
            return Err(Unwind::Failed(2));
        }
        if switch == Switch::Posix && on != self.has(switch) {
            match self.vars.find(b"POSIXLY_CORRECT") {
                None if on => self.assign(b"POSIXLY_CORRECT", b"y".into())?,
                Some(id) if !on => self.unset(id)?,
                _ => {}
            }
            self.options.set(Switch::ExpandAliases, on);
            self.options.set(Switch::ShiftVerbose, on);
        }
        self.options.set(switch, on);
        Ok(())
    }

    fn show_switch(&mut self, (name, switch): (&str, Switch), as_command: bool) {
        let (on, is_set) = (self.has(switch), Switch::SET.contains(&(name, switch)));
        self.print_line(match (as_command, is_set) {
            (false, _) => format!("{name:15}\t{}", if on { "on" } else { "off" }),
            (true, true) => format!("set {}o {name}", if on { '-' } else { '+' }),
            (true, false) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
        });
    }
}

pub fn set(shell: &mut Shell, mut args: &[Bytes]) -> Flow<Status> {
    if args.is_empty() {
        list_everything(shell);
    }
    // A bad letter anywhere leaves every option as it was.
    let before = shell.options;
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) = args.first().map(Vec::as_slice) {
        args = &args[1..];
        match (sign, letters) {
            (b'-', b"-") => {
                shell.positional = Vec::new().into();
                break;
            }
            (b'-', b"") => {
                [Switch::Trace, Switch::Verbose]
                    .into_iter()
                    .for_each(|switch| shell.options.set(switch, false));
                break;
            }
            _ => {}
        }
        for &letter in letters {
            match (Switch::lettered(letter), args.first()) {
                (Some(switch), _) => shell.switch(switch, &[*sign, letter], *sign == b'-')?,
                (None, _) if letter != b'o' => {
                    shell.options = before;
                    return Err(shell.misuse(bytes![[*sign, letter], ": invalid option"]));
                }
                (None, Some(name)) if !matches!(name[..], [] | [b'-' | b'+', ..]) => {
                    args = &args[1..];
                    let Some(switch) = Switch::named(Switch::SET, name) else {
                        shell.reject(bytes![name, ": invalid option name"]);
                        return Err(Unwind::Failed(2));
                    };
                    shell.switch(switch, name, *sign == b'-')?;
                }
                (None, _) => {
                    Switch::SET.iter().for_each(|&entry| shell.show_switch(entry, *sign == b'+'))
                }
            }
        }
    }
    if !args.is_empty() {
        shell.positional = args.to_vec().into();
    }
    Ok(0)
}

pub fn shopt(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "opqsu")?;
    if flags.has(b's') && flags.has(b'u') {
        return Err(shell.reject("cannot set and unset shell options simultaneously"));
    }
    let wanted = flags.last_of(b"su").map(|letter| letter == b's');
    let (table, kind) =
        if flags.has(b'o') { (Switch::SET, "option") } else { (Switch::SHOPT, "shell option") };
    for &entry in table.iter().filter(|_| flags.operands.is_empty() && !flags.has(b'q')) {
        if wanted.is_none_or(|on| on == shell.has(entry.1)) {
            shell.show_switch(entry, flags.has(b'p'));
        }
    }
    shell.for_each(flags.operands, |shell, name| {
        let switch = Switch::named(table, name)
            .ok_or_else(|| shell.reject(bytes![name, ": invalid ", kind, " name"]))?;
        if let Some(on) = wanted {
            return shell.switch(switch, name, on);
        }
        if !flags.has(b'q') {
            shell.show_switch((&String::from_utf8_lossy(name), switch), flags.has(b'p'));
        }
        if shell.has(switch) { Ok(()) } else { Err(Unwind::Failed(1)) }
    })
}

pub fn shift(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let count = shell.sole_number(args)?.unwrap_or(1);
    match usize::try_from(count) {
        Ok(count) if count <= shell.positional.len() => shell.positional.shift(count),
        Ok(_) if !shell.has(Switch::ShiftVerbose) => return Ok(1),
        _ => {
            return crate::shell::settle(Err(
                shell.reject(format!("{count}: shift count out of range"))
            ));
        }
    }
    Ok(0)
}
