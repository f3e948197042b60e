//! The arguments of agentbox's own subcommands, and the configuration that they give.

use std::env::VarError;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::base::Error;
use crate::config::{Config, Defaults};

/// A Unix userland for AI agents in one binary
#[derive(Parser)]
#[command(
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    subcommand_value_name = "TOOL | COMMAND",
    after_help = "`agentbox TOOL ARG...` runs a tool as its GNU namesake would: no configuration, no sandbox.\n\
                  `agentbox tools` lists the tools, and `agentbox TOOL --help` describes one."
)]
#[group(multiple = false)]
pub(super) struct Cli {
    /// Print the tools' names, aliases included
    #[arg(long)]
    pub list: bool,
    /// Make a link in DIR for each tool; sh and bash only when named
    #[arg(long, num_args = 1.., value_names = ["DIR", "TOOL"])]
    pub install: Option<Vec<OsString>>,
    /// Remove the links in DIR that lead to this program
    #[arg(long, value_name = "DIR")]
    pub uninstall: Option<PathBuf>,
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(super) enum Subcommand {
    /// Serve MCP, on stdio or HTTP
    Mcp(Mcp),
    /// Run one call under the policy and the sandbox
    Run(RunOptions),
    /// List the visible tools
    Tools(Tools),
    /// Check the configuration, the kernel and the bridged servers
    Doctor(Options),
    /// Print a shell's completions
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    #[command(external_subcommand)]
    Tool(Vec<OsString>),
}

#[derive(Args)]
pub(super) struct Mcp {
    #[command(flatten)]
    pub options: Options,
    /// Serve streamable HTTP at /mcp; AGENTBOX_TOKEN sets the bearer token
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Accept this name in the Host and Origin headers
    #[arg(long, value_name = "NAME", requires = "http")]
    pub http_host: Vec<String>,
}

#[derive(Args)]
pub(super) struct RunOptions {
    #[command(flatten)]
    pub options: Options,
    /// The tool and its arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["TOOL", "ARG"], num_args = 1..)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub(super) struct Tools {
    #[command(flatten)]
    pub options: Options,
    /// Print what list_tools returns
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone)]
#[command(args_override_self = true)]
pub(super) struct Options {
    /// The configuration [default: $AGENTBOX_CONFIG, or $XDG_CONFIG_HOME/agentbox/config.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// For a day's work: any host program, toolchains, localhost, questions, jobs and long calls
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    dev: Option<bool>,
    /// A folder that calls can write [default: the working directory]
    #[arg(long, value_name = "DIR")]
    root: Vec<PathBuf>,
    /// A further path that calls can read
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// A further path that calls can write, beside the roots
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Let calls read the roots but not write them
    #[arg(long)]
    read_only: bool,
    /// Let calls use the network
    #[arg(long)]
    network: bool,
    /// Let calls serve on localhost, and connect to each other there
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    loopback: Option<bool>,
    /// Let calls connect to example.com, *.example.com, HOST:PORT or a socket's path
    #[arg(long, value_name = "TARGET")]
    connect: Vec<String>,
    /// Ask the user when a call needs a host or a protected path
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    ask_for_access: Option<bool>,
    /// Do not confine calls
    #[arg(long)]
    no_sandbox: bool,
    /// Confine calls with Landlock alone: no undo, and no protected paths
    #[arg(long)]
    unsupervised: bool,
    /// Keep calls from changing the paths in a root that match
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Let calls change the protected paths that match
    #[arg(long, value_name = "GLOB")]
    unprotect: Vec<String>,
    /// Allow a host program, or '*' for any
    #[arg(long, value_name = "PROGRAM")]
    host: Vec<String>,
    /// Give calls the compilers and interpreters on PATH, with caches of their own
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    toolchains: Option<bool>,
    /// Give every call a variable; with no value, agentbox's own
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Show only the tools named so
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Hide a tool, whatever is allowed
    #[arg(long, value_name = "TOOL")]
    deny: Vec<String>,
    /// The time that a call may take [default: 120]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// How far a request can lengthen that time
    #[arg(long, value_name = "SECONDS")]
    max_timeout: Option<f64>,
    /// How many background jobs there can be at once [default: 0]
    #[arg(long, value_name = "COUNT")]
    max_jobs: Option<usize>,
    /// Put NAME and a dot before the MCP tools' names
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
    /// Offer a tool with a schema of its own, or 'none' to drop those named so far
    #[arg(long, value_name = "NAME")]
    typed: Vec<String>,
    /// Bridge the servers in a file of mcpServers JSON
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    #[arg(skip)]
    pub is_over_http: bool,
}

impl Options {
    /// Makes the user's own file the one that was named, so that a reload which misses it is an error.
    pub fn pin_file(&mut self) {
        self.config = self.config.take().or_else(Config::default_file);
    }

    /// Reads the configuration, and lays the options over it.
    pub fn load(&self) -> Result<Config, Error> {
        let options = self.clone();
        let defaults = Defaults { dev: options.dev, is_over_http: options.is_over_http };
        let mut config = match options.config.or_else(Config::default_file) {
            Some(file) => Config::load_over(&file, defaults)?,
            None => defaults.config(),
        };
        let sandbox = &mut config.sandbox;
        sandbox.roots.extend(options.root);
        sandbox.read.extend(options.read);
        sandbox.read_only |= options.read_only;
        sandbox.network |= options.network;
        sandbox.write.extend(options.write);
        sandbox.loopback = options.loopback.unwrap_or(sandbox.loopback);
        sandbox.connect.extend(options.connect);
        sandbox.enabled &= !options.no_sandbox;
        sandbox.supervised &= !options.unsupervised;
        sandbox.protect.extend(options.protect);
        sandbox.unprotect.extend(options.unprotect);
        config.host_programs.extend(options.host);
        config.toolchains = options.toolchains.unwrap_or(config.toolchains);
        config.ask_for_access = options.ask_for_access.unwrap_or(config.ask_for_access);
        config.max_jobs = options.max_jobs.unwrap_or(config.max_jobs);
        config.max_timeout_seconds = options.max_timeout.or(config.max_timeout_seconds);
        options.env.iter().try_for_each(|variable| add_variable(&mut config, variable))?;
        config.always_deny.extend(options.deny);
        config.allow_tools.extend(options.allow);
        config.default_timeout_seconds = options.timeout.unwrap_or(config.default_timeout_seconds);
        config.prefix = options.prefix.unwrap_or(config.prefix);
        for name in options.typed {
            if name == "none" {
                config.typed.clear();
            }
            config.typed.push(name);
        }
        options.mcp_config.iter().try_for_each(|file| config.add_mcp_config(file))?;
        config.validate().map(|()| config)
    }
}

fn add_variable(config: &mut Config, variable: &str) -> Result<(), Error> {
    let (name, value) = match variable.split_once('=') {
        Some((name, value)) => (name, Ok(value.to_owned())),
        None => (variable, std::env::var(variable)),
    };
    match value {
        _ if name.is_empty() => return Err(Error::invalid("--env needs a name: NAME or NAME=VALUE")),
        Ok(value) => _ = config.env.insert(name.into(), value),
        Err(VarError::NotPresent) => config.skipped.push(format!(
            "--env {name} gives calls nothing, since agentbox's own environment has no such variable"
        )),
        Err(VarError::NotUnicode(_)) => {
            return Err(Error::invalid(format!("--env {name}: its value is not valid UTF-8")));
        }
    }
    Ok(())
}
