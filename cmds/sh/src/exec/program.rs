//! Starts the commands that are not the shell's own. Nothing else in the shell starts one.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::start::{self, Authorized, StartError};

use super::{Position, Span};
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::Redirect;
use crate::text::{Bytes, os, path};
use crate::vars::Special;

fn is_tool(name: &[u8]) -> bool {
    str::from_utf8(name).is_ok_and(|name| agentbox_tool::installed().get(name).is_some())
}

impl Shell {
    /// The directories of `PATH`. Outside POSIX mode, one may start with a tilde that was quoted.
    fn path_directories(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let search = self.vars.special(Special::Path).unwrap_or_default();
        search.split(|&byte| byte == b':').map(|directory| {
            let end = memchr::memchr(b'/', directory).unwrap_or(directory.len());
            let user = directory[..end].strip_prefix(b"~").filter(|_| !self.has(Switch::Posix));
            let home = user.and_then(|user| self.tilde(user));
            home.map_or(directory.into(), |home| bytes![home, directory[end..]].into())
        })
    }

    /// The paths that `PATH` offers for a name with no slash.
    pub fn candidates(&self, name: &[u8]) -> impl Iterator<Item = Bytes> {
        self.path_directories().filter(|_| !name.contains(&b'/')).map(move |directory| {
            match *directory {
                [] => bytes!["./", name],
                [.., b'/'] => bytes![directory, name],
                _ => bytes![directory, "/", name],
            }
        })
    }

    /// Where to look for `name`: the directory in which it was found before, or else `PATH`.
    fn search_path(&self, name: &[u8]) -> Bytes {
        let remembered = self
            .hashed
            .get(name)
            .filter(|(file, _)| !self.has(Switch::CheckHash) || path(file).exists());
        let directory = remembered
            .and_then(|(file, _)| file.strip_suffix(name))
            .filter(|directory| !directory.contains(&b':'));
        directory.map_or_else(|| bstr::join(":", self.path_directories()), Bytes::from)
    }

    /// The path that `type` and `command -v` give.
    pub fn locate_program(&self, name: &[u8]) -> Option<Bytes> {
        start::locate(os(name), Some(os(&self.search_path(name))))
            .map(|file| file.into_os_string().into_vec())
    }

    /// Counts a use of `name`, and remembers where it is. A tool's place is left for `hash` to find.
    fn remember(&mut self, name: &[u8]) {
        if let Some((_, uses)) = self.hashed.get_mut(name) {
            *uses += 1;
        } else if self.has(Switch::HashAll) {
            let file = match is_tool(name) {
                true => Some(Bytes::new()),
                false => self.candidates(name).find(|file| start::is_executable(path(file))),
            };
            self.hashed.extend(file.map(|file| (name.into(), (file, 1))));
        }
    }

    /// Finds and judges a command.
    pub fn authorize(
        &mut self,
        words: &[Bytes],
        adjust: impl FnOnce(start::Subprocess) -> start::Subprocess,
    ) -> Result<Authorized, StartError> {
        let name = &words[0];
        let file = match self.hashed.get(name) {
            Some((file, _)) if !file.is_empty() => file.clone(),
            _ if name.contains(&b'/') => name.clone(),
            _ => bytes!["/usr/bin/", name],
        };
        let mut environment = self.environment();
        environment.push(OsString::from_vec(bytes!["_=", file]));
        // `hash -p` can make a name stand for a file of another name.
        let word = if file.ends_with(name) { name } else { &file };
        let argv = std::iter::once(word).chain(&words[1..]).map(|word| os(word));
        adjust(
            start::Subprocess::new(argv)
                .search_path(os(&self.search_path(name)))
                .environment(environment),
        )
        .authorize()
    }

    pub fn run_program(
        &mut self,
        words: &[Bytes],
        redirects: &[Redirect],
        position: Position,
    ) -> Flow<Status> {
        if self.is_dispensable(position) {
            if !self.is_subshell && redirects.is_empty() {
                self.change_level(-1);
            }
            let result = self.become_program(words, redirects);
            self.exit(result);
        }
        self.remember(&words[0]);
        let pid = self.subshell(|shell| shell.become_program(words, redirects))?;
        self.wait_in_foreground(pid)
    }

    /// It returns only if the command does not start.
    fn become_program(&mut self, words: &[Bytes], redirects: &[Redirect]) -> Flow<Status> {
        const HANDLER: &[u8] = b"command_not_found_handle";
        self.redirect_command(redirects, Span::Process)?;
        let error = match self.authorize(words, |command| command) {
            Ok(authorized) => authorized.exec(),
            Err(error) => error,
        };
        let is_path = words[0].contains(&b'/') || self.search_path(&words[0]).is_empty();
        if !is_path
            && matches!(error, StartError::NotFound)
            && let Some(handler) = self.functions.remove(HANDLER)
        {
            return self.call_function(handler, [&[HANDLER.into()], words].concat());
        }
        let missing = match is_path {
            true if path(&words[0]).exists() => "cannot execute: required file not found",
            true => "No such file or directory",
            false => "command not found",
        };
        let name =
            crate::quote::ansi(&words[0], self.vars.encoding()).unwrap_or_else(|| words[0].clone());
        self.warn(bytes![name, ": ", error.describe(missing)]);
        Err(Unwind::Failed(error.exit().code()))
    }
}
