//! The switches of `set -o` and `shopt`.

/// Declares the switches in listing order: the variant, the name, and any letter.
macro_rules! switches {
    (set { $($set:ident $set_name:literal $($letter:literal)?,)* } shopt { $($shopt:ident $shopt_name:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Switch { $($set,)* $($shopt,)* /** `-i`, which only the command line can give. */ Interactive }

        impl Switch {
            pub const SET: &[(&str, Self)] = &[$(($set_name, Self::$set)),*];
            pub const SHOPT: &[(&str, Self)] = &[$(($shopt_name, Self::$shopt)),*];
            const LETTERS: &[(u8, Self)] = &[$($(($letter, Self::$set),)?)*];
        }
    };
}

switches! {
    set {
        AllExport "allexport" b'a', BraceExpand "braceexpand" b'B', Emacs "emacs",
        ErrExit "errexit" b'e', ErrTrace "errtrace" b'E', FuncTrace "functrace" b'T',
        HashAll "hashall" b'h', HistExpand "histexpand" b'H', History "history",
        IgnoreEof "ignoreeof", Comments "interactive-comments", Keyword "keyword" b'k',
        Monitor "monitor" b'm', NoClobber "noclobber" b'C', NoExec "noexec" b'n',
        NoGlob "noglob" b'f', NoLog "nolog", Notify "notify" b'b', NoUnset "nounset" b'u',
        OneCommand "onecmd" b't', Physical "physical" b'P', PipeFail "pipefail", Posix "posix",
        Privileged "privileged" b'p', Verbose "verbose" b'v', Vi "vi", Trace "xtrace" b'x',
    }
    shopt {
        AutoCd "autocd", AssocExpandOnce "assoc_expand_once", CdableVars "cdable_vars",
        CdSpell "cdspell", CheckHash "checkhash", CheckJobs "checkjobs", CheckWinSize "checkwinsize",
        CmdHist "cmdhist", Compat31 "compat31", Compat32 "compat32", Compat40 "compat40",
        Compat41 "compat41", Compat42 "compat42", Compat43 "compat43", Compat44 "compat44",
        CompleteFullQuote "complete_fullquote", DirExpand "direxpand", DirSpell "dirspell",
        DotGlob "dotglob", ExecFail "execfail", ExpandAliases "expand_aliases", ExtDebug "extdebug",
        ExtGlob "extglob", ExtQuote "extquote", FailGlob "failglob", ForceFignore "force_fignore",
        GlobAsciiRanges "globasciiranges", GlobSkipDots "globskipdots", GlobStar "globstar",
        GnuErrFmt "gnu_errfmt", HistAppend "histappend", HistReedit "histreedit",
        HistVerify "histverify", HostComplete "hostcomplete", HupOnExit "huponexit",
        InheritErrExit "inherit_errexit", InteractiveComments "interactive_comments",
        LastPipe "lastpipe", LitHist "lithist", LocalVarInherit "localvar_inherit",
        LocalVarUnset "localvar_unset", LoginShell "login_shell", MailWarn "mailwarn",
        NoEmptyCmdCompletion "no_empty_cmd_completion", NoCaseGlob "nocaseglob",
        NoCaseMatch "nocasematch", NoExpandTranslation "noexpand_translation", NullGlob "nullglob",
        PatSubReplacement "patsub_replacement", ProgComp "progcomp", ProgCompAlias "progcomp_alias",
        PromptVars "promptvars", Restricted "restricted_shell", ShiftVerbose "shift_verbose",
        SourcePath "sourcepath", VarRedirClose "varredir_close", XpgEcho "xpg_echo",
    }
}

impl Switch {
    pub fn named(table: &[(&str, Self)], name: &[u8]) -> Option<Self> {
        table.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, switch)| switch)
    }

    pub fn lettered(letter: u8) -> Option<Self> {
        Self::LETTERS.iter().find(|&&(known, _)| known == letter).map(|&(_, switch)| switch)
    }

    /// Whether turning it on would change what scripts do in a way that this shell does not follow.
    pub fn is_unsupported(self) -> bool {
        use Switch::*;
        matches!(
            self,
            Compat31
                | Compat32
                | Compat40
                | Compat41
                | Compat42
                | Compat43
                | Compat44
                | Restricted
                | Keyword
        )
    }
}

#[derive(Clone, Copy)]
pub struct Options(u128);

impl Default for Options {
    fn default() -> Self {
        use Switch::*;
        let on = [
            BraceExpand,
            HashAll,
            Comments,
            CheckWinSize,
            CmdHist,
            CompleteFullQuote,
            ExtQuote,
            ForceFignore,
            GlobAsciiRanges,
            GlobSkipDots,
            HostComplete,
            InteractiveComments,
            PatSubReplacement,
            ProgComp,
            PromptVars,
            SourcePath,
        ];
        Self(on.iter().map(|&switch| 1 << switch as u32).sum())
    }
}

impl Options {
    #[inline]
    pub fn has(self, switch: Switch) -> bool {
        self.0 >> switch as u32 & 1 != 0
    }

    pub fn set(&mut self, switch: Switch, on: bool) {
        self.0 = self.0 & !(1 << switch as u32) | u128::from(on) << switch as u32;
        match switch {
            Switch::Vi if on => self.set(Switch::Emacs, false),
            Switch::Emacs if on => self.set(Switch::Vi, false),
            Switch::Posix if on => {
                self.set(Switch::ExpandAliases, true);
                self.set(Switch::InheritErrExit, true);
                self.set(Switch::ShiftVerbose, true);
            }
            Switch::Interactive => self.set(Switch::ExpandAliases, on),
            Switch::ExtDebug => {
                self.set(Switch::FuncTrace, on);
                self.set(Switch::ErrTrace, on);
            }
            _ => {}
        }
    }

    /// Takes the switches of `set -o` from `other`.
    pub fn restore(&mut self, other: Self) {
        let mask = (1 << Switch::SET.len()) - 1;
        self.0 = self.0 & !mask | other.0 & mask;
    }

    /// The letters of those that are on, as `$-` has them.
    pub fn letters(self) -> Vec<u8> {
        let is_on = |&letter: &u8| {
            let switch =
                if letter == b'i' { Some(Switch::Interactive) } else { Switch::lettered(letter) };
            switch.is_some_and(|switch| self.has(switch))
        };
        b"abefhikmnptuvxBCEHPT".iter().copied().filter(is_on).collect()
    }

    /// The names of those that are on, joined by colons.
    pub fn names(self, table: &[(&str, Switch)]) -> Vec<u8> {
        bstr::join(":", table.iter().filter(|&&(_, switch)| self.has(switch)).map(|(name, _)| name))
    }
}
