//! `uname`, `arch`, `hostname`, `hostid` and `nproc`: what this machine is.

use std::ffi::OsString;
use std::io;
use std::net::ToSocketAddrs;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::system::uname;

use super::answer;
use crate::args::{self, exactly, saturating};
use crate::words::declare;

pub const UNAME: Tool =
    declare("uname", describe).synopsis("Describe the system").usage("uname [-asrm]");

pub const ARCH: Tool = declare("arch", |call| {
    let ((), []) = exactly(call, &[])?;
    answer(call, uname().machine().to_bytes())
})
.synopsis("Print the machine's architecture");

pub const HOSTNAME: Tool = declare("hostname", hostname)
    .caps(&[])
    .synopsis("Print or set the host's name")
    .usage("hostname [-sf] [NAME]")
    .effects(hostname_effects);

pub const HOSTID: Tool = declare("hostid", |call| {
    let ((), []) = exactly(call, &[])?;
    answer(call, format!("{:08x}", agentbox_sys::host::id()))
})
.synopsis("Print the host's numeric identifier");

pub const NPROC: Tool =
    declare("nproc", nproc).synopsis("Print the number of processors").usage("nproc [--all]");

#[derive(Default)]
struct Facts {
    /// In the order in which they are printed.
    wanted: [bool; 8],
    all: bool,
    labelled: bool,
}

fn describe(call: &mut Call) -> Result<Exit> {
    const UNKNOWN: &[u8] = b"unknown";
    const OPTIONS: &[Opt<Facts>] = &[
        Opt::flag("-a --all", "all that is known", |args| args.all = true),
        Opt::flag("-A --all-labeled", "the same, a line each", |args| {
            (args.all, args.labelled) = (true, true)
        }),
        Opt::flag("-s --kernel-name --sysname", "the kernel (default)", |args| {
            args.wanted[0] = true
        }),
        Opt::flag("-n --nodename", "the host's name", |args| args.wanted[1] = true),
        Opt::flag("-r --kernel-release --release", "the kernel's release", |args| {
            args.wanted[2] = true
        }),
        Opt::flag("-v --kernel-version", "the kernel's build", |args| args.wanted[3] = true),
        Opt::flag("-m --machine", "the architecture", |args| args.wanted[4] = true),
        Opt::flag("-p --processor", "the processor, which is unknown", |args| {
            args.wanted[5] = true
        }),
        Opt::flag("-i --hardware-platform", "the platform, likewise", |args| args.wanted[6] = true),
        Opt::flag("-o --operating-system", "the operating system", |args| args.wanted[7] = true),
    ];
    let (mut args, []) = exactly(call, OPTIONS)?;
    args.wanted[0] |= !args.wanted.contains(&true);
    let system = uname();
    let facts = [
        ("Kernel name: ", system.sysname().to_bytes()),
        ("Node name: ", system.nodename().to_bytes()),
        ("Kernel release: ", system.release().to_bytes()),
        ("Kernel version: ", system.version().to_bytes()),
        ("Machine: ", system.machine().to_bytes()),
        ("", UNKNOWN),
        ("", UNKNOWN),
        ("Operating system: ", b"GNU/Linux"),
    ];
    let shown = facts.into_iter().zip(args.wanted).filter_map(|((label, value), is_wanted)| {
        let is_shown = if args.all { !label.is_empty() } else { is_wanted };
        is_shown.then(|| [if args.labelled { label.as_bytes() } else { b"" }, value].concat())
    });
    answer(call, shown.collect::<Vec<_>>().join(if args.labelled { &b'\n' } else { &b' ' }))
}

#[derive(Clone, Copy)]
enum Part {
    Short,
    Whole,
    Domain,
    Addresses,
}

const HOSTNAME_OPTIONS: &[Opt<Option<Part>>] = &[
    Opt::flag("-s --short", "the name up to its first dot", |part| *part = Some(Part::Short)),
    Opt::flag("-f --fqdn --long", "the name with its domain", |part| *part = Some(Part::Whole)),
    Opt::flag("-d --domain", "the domain", |part| *part = Some(Part::Domain)),
    Opt::flag("-i --ip-address", "the name's addresses", |part| *part = Some(Part::Addresses)),
];

fn hostname_effects(_: &str, words: &[OsString]) -> Option<Effects> {
    Some(Effects::READS.writes_if(!options::scan(HOSTNAME_OPTIONS, words)?.operands.is_empty()))
}

/// The name that the resolver gives for a host. One that it does not know keeps its own.
pub fn canonical_name(host: &str) -> String {
    agentbox_sys::host::canonical_name(host).unwrap_or_else(|| host.into())
}

fn hostname(call: &mut Call) -> Result<Exit> {
    let (part, operands) = args::parse(call, HOSTNAME_OPTIONS)?;
    args::at_most(&operands, usize::from(part.is_none()))?;
    if let Some(name) = operands.first() {
        let unset = |error| {
            Error::io(format!("cannot set name to {}", quote(name)), &io::Error::from(error))
        };
        return rustix::system::sethostname(name.as_bytes()).map_err(unset).and(Ok(Exit::SUCCESS));
    }
    let name = uname().nodename().to_string_lossy().into_owned();
    match part {
        None => answer(call, name),
        Some(Part::Short) => answer(call, name.split_once('.').map_or(&*name, |parts| parts.0)),
        Some(Part::Whole) => answer(call, canonical_name(&name)),
        Some(Part::Domain) => match canonical_name(&name).split_once('.') {
            Some((_, domain)) => answer(call, domain),
            None => Ok(Exit::SUCCESS),
        },
        Some(Part::Addresses) => {
            let found = (&*name, 0).to_socket_addrs().map_err(|error| Error::io(&name, &error))?;
            answer(call, found.map(|it| it.ip().to_string()).collect::<Vec<_>>().join(" "))
        }
    }
}

#[derive(Default)]
struct Processors {
    all: bool,
    ignored: u64,
}

fn nproc(call: &mut Call) -> Result<Exit> {
    const OPTIONS: &[Opt<Processors>] = &[
        Opt::flag("--all", "those installed, not those available", |args| args.all = true),
        Opt::value("--ignore", "N", "leave out up to N", |args, count| {
            let invalid = || Error::new(format!("invalid number: {}", quote(&count)));
            saturating(&count).map(|count| args.ignored = count).ok_or_else(invalid)
        }),
    ];
    let (args, []) = exactly(call, OPTIONS)?;
    // OpenMP's variables can list a count for each level of nesting.
    let asked = |name| {
        let counts = std::env::var(name).ok()?;
        saturating(counts.split(',').next()?.trim().as_ref()).filter(|&count| count > 0)
    };
    let available = || std::thread::available_parallelism().map_or(1, |it| it.get() as u64);
    let count = match args.all {
        true => agentbox_sys::host::installed_processors(),
        false => asked("OMP_NUM_THREADS")
            .unwrap_or_else(available)
            .min(asked("OMP_THREAD_LIMIT").unwrap_or(u64::MAX)),
    };
    answer(call, count.saturating_sub(args.ignored).max(1).to_string())
}
