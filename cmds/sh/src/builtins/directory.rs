//! The working directory: `cd`, `pwd`, and the stack of `pushd`.

use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use super::operands;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status};
use crate::sys::cause;
use crate::text::{Bytes, digits, path};

pub fn same_file(one: &[u8], other: &[u8]) -> bool {
    let identity = |name| path(name).metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

pub fn physical_directory() -> io::Result<Bytes> {
    Ok(std::env::current_dir()?.into_os_string().into_vec())
}

/// The place in a stack of `count` that `N`, `+N` or `-N` means.
pub fn stack_index(word: &[u8], count: usize) -> Option<usize> {
    match word {
        [b'-', number @ ..] => (count - 1).checked_sub(digits(number)?),
        _ => digits(word.strip_prefix(b"+").unwrap_or(word)).filter(|&index| index < count),
    }
}

/// An absolute path with no `.` or `..`, unless a `..` follows what is not a directory.
fn tidy(whole: &[u8]) -> Option<Bytes> {
    let root = if whole.starts_with(b"//") && !whole.starts_with(b"///") { "//" } else { "/" };
    let mut kept: Vec<&[u8]> = Vec::new();
    for component in whole.split(|&byte| byte == b'/') {
        match component {
            b"" | b"." => {}
            b".." if path(&bytes![root, kept.join(&b'/')]).is_dir() => drop(kept.pop()),
            b".." => return None,
            _ => kept.push(component),
        }
    }
    Some(bytes![root, kept.join(&b'/')])
}

impl Shell {
    /// The working directory, then the pushed ones.
    pub fn directory_stack(&self) -> Vec<Bytes> {
        [std::slice::from_ref(&self.directory), &self.builtin_state.pushed].concat()
    }

    /// With `~` for the home directory.
    pub fn with_tilde(&self, directory: &[u8]) -> Bytes {
        match self
            .vars
            .text("HOME")
            .filter(|home| home.len() > 1)
            .and_then(|home| directory.strip_prefix(home))
        {
            Some(rest @ ([] | [b'/', ..])) => bytes!["~", rest],
            _ => directory.into(),
        }
    }

    fn try_directory(&mut self, target: &[u8], physical: bool) -> io::Result<()> {
        let separator = if self.directory.ends_with(b"/") { "" } else { "/" };
        let whole = if target.starts_with(b"/") {
            target.into()
        } else {
            bytes![self.directory, separator, target]
        };
        let is_logical = !physical && !self.directory.is_empty();
        self.directory = match is_logical.then(|| tidy(&whole)).flatten() {
            Some(logical) if std::env::set_current_dir(path(&logical)).is_ok() => logical,
            _ => std::env::set_current_dir(path(target))
                .map(|()| physical_directory().unwrap_or(whole))?,
        };
        Ok(())
    }

    fn change_directory(&mut self, target: &[u8], physical: bool) -> Flow {
        let is_anchored =
            matches!(target.split(|&byte| byte == b'/').next(), Some(b"" | b"." | b".."));
        let search = self.vars.text("CDPATH").filter(|_| !is_anchored).map(Bytes::from);
        let mut bases = search.iter().flat_map(|search| search.split(|&byte| byte == b':'));
        let found = bases.find(|base| {
            self.try_directory(
                &bytes![base, if base.is_empty() { "" } else { "/" }, target],
                physical,
            )
            .is_ok()
        });
        let mut is_surprise = found.is_some_and(|base| !base.is_empty());
        if found.is_none()
            && let Err(error) = self.try_directory(target, physical)
        {
            let named = self
                .vars
                .find(target)
                .and_then(|id| self.vars[id].text())
                .filter(|_| self.has(Switch::CdableVars));
            if named
                .map(Bytes::from)
                .is_none_or(|named| self.try_directory(&named, physical).is_err())
            {
                return Err(self.reject(bytes![target, ": ", cause(error)]));
            }
            is_surprise = true;
        }
        if is_surprise {
            self.print_line(self.directory.clone());
        }
        self.assign(b"OLDPWD", self.vars.text("PWD").unwrap_or_default().into())?;
        self.assign(b"PWD", self.directory.clone())
    }

    fn variable_directory(&mut self, name: &str) -> Flow<Bytes> {
        self.vars.text(name).map(Bytes::from).ok_or_else(|| self.reject(format!("{name} not set")))
    }

    /// The place in the stack that `word` means, if it has the form `+N` or `-N`.
    fn stack_place(&mut self, word: &[u8]) -> Flow<Option<usize>> {
        let [b'+' | b'-', number @ ..] = word else { return Ok(None) };
        if digits::<usize>(number).is_none() {
            return Err(self.misuse(bytes![word, ": invalid number"]));
        }
        match stack_index(word, self.builtin_state.pushed.len() + 1) {
            None if self.builtin_state.pushed.is_empty() => {
                Err(self.reject("directory stack empty"))
            }
            None => Err(self.reject(bytes![word, ": directory stack index out of range"])),
            index => Ok(index),
        }
    }

    /// Makes `stack` the stack and prints it. Its top becomes the working directory if `moves`.
    fn take_stack(&mut self, mut stack: Vec<Bytes>, moves: bool) -> Flow<Status> {
        let top = stack.remove(0);
        if moves {
            self.change_directory(&top, self.has(Switch::Physical))?;
        }
        self.builtin_state.pushed = stack;
        dirs(self, &[])
    }
}

pub fn cd(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "LPe")?;
    let physical =
        flags.last_of(b"LP").map_or(shell.has(Switch::Physical), |letter| letter == b'P');
    let target = match flags.operands {
        [] => shell.variable_directory("HOME")?,
        [dash] if dash == b"-" => shell.variable_directory("OLDPWD")?,
        [target] => target.clone(),
        _ => return Err(shell.reject("too many arguments")),
    };
    shell.change_directory(&target, physical)?;
    if flags.operands == [b"-"] {
        shell.print_line(target);
    }
    Ok((flags.has(b'e') && physical && physical_directory().is_err()).into())
}

pub fn pwd(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let physical = shell
        .flags(args, "LP")?
        .last_of(b"LP")
        .map_or(shell.has(Switch::Physical), |letter| letter == b'P');
    let directory = if physical || shell.directory.is_empty() {
        physical_directory()
    } else {
        Ok(shell.directory.clone())
    };
    let directory = directory.map_err(|error| {
        shell.reject(bytes!["error retrieving current directory: ", cause(error)])
    })?;
    shell.print_line(directory);
    Ok(0)
}

/// The arguments after any `-n`, and whether the working directory is to change.
fn moving(args: &[Bytes]) -> (&[Bytes], bool) {
    match args {
        [flag, rest @ ..] | [rest @ .., flag] if flag == b"-n" => (rest, false),
        _ => (args, true),
    }
}

pub fn pushd(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let ((args, moves), mut stack) = (moving(args), shell.directory_stack());
    let place = args
        .first()
        .filter(|word| !matches!(&word[..], b"-" | b"--"))
        .map(|word| shell.stack_place(word))
        .transpose()?;
    match (operands(args), place.flatten()) {
        ([], _) if stack.len() == 1 => return Err(shell.reject("no other directory")),
        ([], _) => stack.swap(0, 1),
        (_, Some(index)) => stack.rotate_left(index),
        ([dash], _) if dash == b"-" => {
            stack.insert(0, shell.variable_directory("OLDPWD")?);
            shell.print_line(&stack[0]);
        }
        ([directory], _) => stack.insert((!moves).into(), directory.clone()),
        _ => return Err(shell.reject("too many arguments")),
    }
    shell.take_stack(stack, moves)
}

pub fn popd(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let ((args, moves), mut stack) = (moving(args), shell.directory_stack());
    let index = match args.first().filter(|word| *word != b"--") {
        Some(word) => shell
            .stack_place(word)?
            .ok_or_else(|| shell.misuse(bytes![word, ": invalid argument"]))?,
        None => 0,
    };
    if stack.len() == 1 {
        return Err(shell.reject("directory stack empty"));
    }
    stack.remove(index.max((!moves).into()));
    shell.take_stack(stack, moves && index == 0)
}

pub fn dirs(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let (mut letters, mut only) = (Bytes::new(), None);
    for word in args.iter().take_while(|word| *word != b"--") {
        match word[..] {
            [b'-', letter @ (b'c' | b'l' | b'p' | b'v')] => letters.push(letter),
            _ => {
                only = Some(
                    shell
                        .stack_place(word)?
                        .ok_or_else(|| shell.misuse(bytes![word, ": invalid option"]))?,
                )
            }
        }
    }
    if letters.contains(&b'c') {
        shell.builtin_state.pushed.clear();
        return Ok(0);
    }
    let entries = shell
        .directory_stack()
        .into_iter()
        .enumerate()
        .filter(|(index, _)| only.is_none_or(|only| only == *index));
    let entries = entries.map(|(index, directory)| {
        let number = if letters.contains(&b'v') { format!("{index:2}  ") } else { String::new() };
        bytes![
            number,
            if letters.contains(&b'l') { directory } else { shell.with_tilde(&directory) }
        ]
    });
    shell.print_line(bstr::join(
        if letters.contains(&b'p') || letters.contains(&b'v') { "\n" } else { " " },
        entries,
    ));
    Ok(0)
}
