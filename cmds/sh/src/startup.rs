//! The files that a shell runs before its script.

use agentbox_tool::start::gate;

use crate::options::Switch;
use crate::shell::{Flow, Shell, settle};
use crate::syntax::Fragment;
use crate::text::{Bytes, path};

/// What the command line says of them.
#[derive(Default)]
pub struct Startup {
    pub skips_profile: bool,
    pub skips_rc: bool,
    pub rc_file: Option<Bytes>,
}

impl Shell {
    pub fn read_startup_files(&mut self, startup: Startup) -> Flow {
        let home = self.vars.text("HOME").map(Bytes::from);
        let at_home = |name: &str| home.as_ref().map(|home| bytes![home, "/", name]);
        let is_login = self.has(Switch::LoginShell);
        if is_login && !startup.skips_profile {
            // Under a gate the system's profile would set up, and start, programs that are refused.
            self.run_first(gate().is_none().then(|| b"/etc/profile".into()))?;
            self.run_first(
                [".bash_profile", ".bash_login", ".profile"].into_iter().filter_map(at_home),
            )?;
        }
        if !self.has(Switch::Interactive) {
            let Some(name) = self.vars.text("BASH_ENV").map(Bytes::from) else { return Ok(()) };
            let name = self.expand_fragment(&name, Fragment::Document)?;
            self.run_first([name.into_owned()])
        } else if is_login || startup.skips_rc {
            Ok(())
        } else {
            self.run_first(startup.rc_file.or_else(|| at_home(".bashrc")))
        }
    }

    /// Runs the first of `names` that exists.
    fn run_first(&mut self, names: impl IntoIterator<Item = Bytes>) -> Flow {
        let name = names.into_iter().find(|name| path(name).exists());
        name.map_or(Ok(()), |name| settle(self.run_file(&name, &[])).map(drop))
    }
}
