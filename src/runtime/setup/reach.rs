//! What a configuration lets calls reach other than files: hosts, ports, sockets and shared memory.

use std::path::Path;

use agentbox_tool::text::shell_quote;

use super::State;
use super::places::{Places, has_link_in, real_place};
use crate::base::{Error, PrivateDir};
use crate::config::Config;
use crate::network::ConnectTarget;
use crate::sandbox::{Access, can_act_on_sockets};

/// Why the supervisor cannot act on sockets, where there is one.
pub(crate) const NO_SOCKETS: &str = "this container withholds the system call pidfd_getfd, which Docker allows with `--cap-add SYS_PTRACE`";

/// Completes the walls, and gives the targets that are listed.
pub(super) fn extend_walls(
    config: &Config,
    places: &mut Places,
    old: Option<&Places>,
    private: &PrivateDir,
    warnings: &mut Vec<String>,
) -> Result<Vec<ConnectTarget>, Error> {
    let parse = |text: &String| {
        places.connect_target(text).map_err(|why| {
            Error::invalid(format_args!("cannot connect to {}: {why}", shell_quote(text)))
        })
    };
    let targets = config.sandbox.connect.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    let Some(walls) = &mut places.walls else { return Ok(targets) };
    let has_hosts = config.ask_for_access || targets.iter().any(|it| it.socket().is_none());
    walls.has_sockets = walls.is_supervised && can_act_on_sockets();
    walls.loopback = config.sandbox.loopback;
    walls.has_proxy = has_hosts && walls.has_sockets && !walls.network;
    if !walls.has_sockets && (!targets.is_empty() || (walls.loopback && !walls.network)) {
        let why = if walls.is_supervised { NO_SOCKETS } else { "agentbox runs unsupervised" };
        warnings.push(format!("calls can use neither localhost nor `--connect`, since {why}; --network allows all of the network"));
    }
    if walls.serves_programs() {
        walls.grant(private.shared_memory(), Access::Scratch);
        walls.shared_memory = Some(private.shared_memory().into());
    }
    // A job that began before a reload is still this server's.
    if let Some(old) = old.and_then(|old| old.walls.as_ref()) {
        walls.belongings = old.belongings.clone();
    }
    Ok(targets)
}

impl State {
    /// What calls can connect to, for an agent. With all of the network there is nothing to say.
    pub fn describe_reach(&self) -> Option<String> {
        let walls = self.places.walls.as_ref()?;
        let listed: Vec<_> =
            self.connect.iter().filter(|_| walls.has_sockets).map(ToString::to_string).collect();
        let is_closed = !walls.network && !walls.has_judged_tcp() && listed.is_empty();
        let sentences = [
            is_closed.then(|| "There is no network.".to_owned()),
            (walls.loopback && walls.has_judged_tcp()).then(|| "Calls can serve on localhost, and reach each other there.".into()),
            (!listed.is_empty()).then(|| format!("Calls can connect to {}.", listed.join(", "))),
            self.config.ask_for_access.then(|| {
                "At any other host or a protected path the user is asked; `request_access read|write|connect|host TARGET --reason TEXT` asks too.".into()
            }),
        ];
        Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
            .filter(|it| !it.is_empty())
    }
}

impl Places {
    /// Reads a target, and finds where a socket really is. The error says what is wrong.
    pub fn connect_target(&self, text: &str) -> Result<ConnectTarget, String> {
        let target = ConnectTarget::parse(text)?;
        let real = |path: &Path| match has_link_in(&self.exposed(), path) {
            true => Err(
                "it leads through a link that a call could point anywhere, so give the real path"
                    .into(),
            ),
            false => Ok(ConnectTarget::Socket(real_place(path).unwrap_or_else(|| path.to_owned()))),
        };
        target.socket().map_or(Ok(target.clone()), real)
    }
}
