//! What `--connect` names, and whether a destination is among it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

/// The ports of a target that names none.
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Host {
    /// In lower case, with no dot at its end.
    Name(String),
    Address(IpAddr),
}

/// Where a call wants to connect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    pub host: Host,
    pub port: u16,
}

/// The addresses that a name may lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Public,
    Any,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ConnectTarget {
    Host(Host, Option<u16>),
    /// Every name that ends in this, which begins with a dot.
    Under(String, Option<u16>),
    Socket(PathBuf),
}

impl Host {
    /// As a URL spells it: an IPv6 address is in brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let address = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inside) => inside.parse().ok().map(IpAddr::V6),
            None => text.parse().ok().map(IpAddr::V4),
        };
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        // A resolver takes `127.1` or `0x7f000001` for an address, and no top-level name begins with a digit.
        let last = name.rsplit('.').next().unwrap_or_default();
        let is_number = last.bytes().all(|it| it.is_ascii_digit()) || last.starts_with("0x");
        let is_name = name.len() < 254 && name.split('.').all(is_label) && !is_number;
        address.map(|it| Self::Address(it.to_canonical())).or(is_name.then_some(Self::Name(name)))
    }

    /// Whether it is this machine by one of its usual spellings.
    pub fn is_localhost(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(IpAddr::V4(ip)) => *ip == Ipv4Addr::LOCALHOST || ip.is_unspecified(),
            Self::Address(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        }
    }

    /// Whether it says by itself which address it is.
    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Address(_)) || self.is_localhost()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.is_localhost() => f.write_str("localhost"),
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(ip)) => ip.fmt(f),
            Self::Address(IpAddr::V6(ip)) => write!(f, "[{ip}]"),
        }
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Self { host: Host::Address(address.ip().to_canonical()), port: address.port() }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Destination {
    /// The target that a person would write to allow it.
    pub fn target(&self) -> ConnectTarget {
        let is_web = WEB_PORTS.contains(&self.port) && !self.host.is_literal();
        ConnectTarget::Host(self.host.clone(), Some(self.port).filter(|_| !is_web))
    }
}

impl fmt::Display for ConnectTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = match self {
            Self::Host(host, port) => write!(f, "{host}").map(|()| port),
            Self::Under(suffix, port) => write!(f, "*{suffix}").map(|()| port),
            Self::Socket(path) => return path.display().fmt(f),
        };
        port?.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl ConnectTarget {
    /// The error says what is wrong, and what to write.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with('/') {
            return Ok(Self::Socket(text.into()));
        }
        if let Some(rest) = text.strip_prefix("~/") {
            return Ok(Self::Socket(
                std::env::home_dir().ok_or("there is no home folder")?.join(rest),
            ));
        }
        if let Some((_, rest)) = text.split_once("://") {
            let authority = rest.split('/').next().and_then(|it| it.rsplit('@').next());
            return Err(format!(
                "give its host, as in {}, and not a URL",
                authority.unwrap_or(rest)
            ));
        }
        if text == "*" {
            return Err("--network allows every host".into());
        }
        let (host, port) = match text
            .rsplit_once(':')
            .filter(|(host, _)| host.ends_with(']') || !host.contains([':', '[']))
        {
            Some((host, port)) => {
                let is_digits = port.bytes().all(|it| it.is_ascii_digit());
                let port = port.parse().ok().filter(|&port| port != 0 && is_digits);
                (host, Some(port.ok_or("its port is not a number from 1 to 65535")?))
            }
            None => (text, None),
        };
        match host.strip_prefix("*.").map_or((false, Host::parse(host)), |rest| (true, Host::parse(rest))) {
            (false, Some(host)) => Ok(Self::Host(host, port)),
            (true, Some(Host::Name(name))) => Ok(Self::Under(format!(".{name}"), port)),
            _ => Err("write example.com, *.example.com, HOST:PORT, [IPV6]:PORT or the absolute path of a socket".into()),
        }
    }

    /// How far it allows `to`, if at all.
    pub fn allows(&self, to: &Destination) -> Option<Scope> {
        let has_port =
            |port: &Option<u16>| port.map_or(WEB_PORTS.contains(&to.port), |port| port == to.port);
        match (self, &to.host) {
            (Self::Host(host, port), theirs)
                if host == theirs || (host.is_localhost() && theirs.is_localhost()) =>
            {
                has_port(port).then_some(Scope::Any)
            }
            (Self::Under(suffix, port), Host::Name(name)) if name.ends_with(suffix) => {
                has_port(port).then_some(Scope::Public)
            }
            _ => None,
        }
    }

    pub fn socket(&self) -> Option<&Path> {
        if let Self::Socket(path) = self { Some(path) } else { None }
    }
}

/// Whether an address is on the internet, rather than this machine, its network or its cloud's services.
pub(super) fn is_public(ip: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
    };
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            // Providers use these for their own networks and services.
            let is_providers = matches!(
                ip.octets(),
                [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [168, 63, 129, 16]
            );
            let is_reserved = matches!(ip.octets()[0], 0 | 224..);
            !(ip.is_loopback()
                || ip.is_private()
                || ip.is_link_local()
                || is_providers
                || is_reserved)
        }
        IpAddr::V6(ip) => match ip.segments() {
            // Gateways pass these on to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_allows_its_own_host_and_ports() {
        let (any, public) = (Some(Scope::Any), Some(Scope::Public));
        for (target, host, port, expected) in [
            ("Example.COM.", "example.com", 443, any),
            ("example.com", "EXAMPLE.com.", 80, any),
            ("example.com", "example.com", 22, None),
            ("example.com", "www.example.com", 443, None),
            ("example.com:22", "example.com", 443, None),
            ("*.example.com", "a.b.example.com", 443, public),
            ("*.example.com", "example.com", 443, None),
            ("*.example.com", "badexample.com", 443, None),
            ("*.example.com:8443", "a.example.com", 8443, public),
            ("localhost:5432", "[::1]", 5432, any),
            ("127.0.0.1:5432", "localhost", 5432, any),
            ("localhost:5432", "127.0.0.2", 5432, None),
            ("192.0.2.1:22", "[::ffff:192.0.2.1]", 22, any),
            ("[2001:db8::1]", "[2001:db8::1]", 443, any),
        ] {
            let to = Destination { host: Host::parse(host).unwrap(), port };
            assert_eq!(
                ConnectTarget::parse(target).unwrap().allows(&to),
                expected,
                "{target} {to}"
            );
        }
    }

    #[test]
    fn a_bad_target_is_an_error() {
        for text in [
            "",
            "*",
            "*.",
            "a.*.com",
            "a..b",
            "a b",
            "a:",
            "a:0",
            "a:+1",
            "a:70000",
            "::1",
            "127.1",
            "0x7f000001",
            "10.0.0.0/8",
            "run/socket",
            "*.192.0.2.1",
            "https://example.com/x",
        ] {
            assert!(ConnectTarget::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_parses_is_written_back_as_the_same_target() {
        let (mut rng, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        let parts = [
            "a",
            "B",
            "-",
            ".",
            ".",
            "*",
            ":",
            "80",
            "8",
            "[",
            "]",
            "::1",
            "2001:db8::2",
            "192.0.2.1",
            "localhost",
            "é",
            "/",
        ];
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(1..6)).map(|_| rng.choice(parts).unwrap()).collect();
            let Ok(target) = ConnectTarget::parse(&text) else { continue };
            assert_eq!(
                ConnectTarget::parse(&target.to_string()).unwrap().to_string(),
                target.to_string()
            );
            if let ConnectTarget::Host(host, port) = &target {
                let to = Destination { host: host.clone(), port: port.unwrap_or(443) };
                assert!(
                    target.allows(&to).is_some() && to.target().allows(&to).is_some(),
                    "{text}"
                );
                parsed += 1;
            }
        }
        assert!(parsed > 1000);
    }

    #[test]
    fn only_the_internet_is_public() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 \
            :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1::";
        let public =
            "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201";
        for (list, expected) in [(private, false), (public, true)] {
            list.split_whitespace()
                .for_each(|ip| assert_eq!(is_public(ip.parse().unwrap()), expected, "{ip}"));
        }
    }
}
