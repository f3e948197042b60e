//! Passes on where packages come from and which certificates to trust, without any login.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;
use toml::{Table, Value};

use super::secrets::without_secrets;
use super::survey::{Survey, children, read_exactly, variable};

const CERTIFICATE_VARIABLES: &str =
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
    CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_CAPATH PIP_CERT CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE";
const MIRROR_VARIABLES: &str = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX PIP_TRUSTED_HOST
    PIP_DISABLE_PIP_VERSION_CHECK UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS
    UV_INDEX_STRATEGY UV_INSECURE_HOST UV_NATIVE_TLS UV_OFFLINE npm_config_registry NPM_CONFIG_REGISTRY
    COREPACK_NPM_REGISTRY YARN_NPM_REGISTRY_SERVER YARN_REGISTRY CARGO_NET_OFFLINE";
const GO_KEYS: &str = "GOPROXY GOSUMDB GOPRIVATE GONOPROXY GONOSUMDB GOINSECURE GOTOOLCHAIN";
const PIP_KEYS: &str = "index-url extra-index-url find-links no-index trusted-host cert timeout disable-pip-version-check";
const NPM_KEYS: &str =
    "registry cafile strict-ssl offline prefer-offline audit fund update-notifier
    ignore-scripts legacy-peer-deps replace-registry-host omit-lockfile-registry-resolved";
const YARN_KEYS: &str = "npmRegistryServer httpsCaFilePath unsafeHttpWhitelist enableScripts";
const CONDA_KEYS: &str =
    "channels channel-alias default-channels custom-channels channel-priority ssl-verify";
const UV_KEYS: &str = "index.name index.url index.default index.explicit index.format index-url extra-index-url
    find-links no-index index-strategy native-tls offline allow-insecure-host python-preference python-downloads
    pip.index-url pip.extra-index-url pip.find-links pip.no-index";

pub(super) fn pass_on(survey: &mut Survey<'_>) {
    for name in [CERTIFICATE_VARIABLES, MIRROR_VARIABLES, GO_KEYS].join(" ").split_whitespace() {
        let Some(value) = variable(name).and_then(|it| it.into_string().ok()) else { continue };
        let value = cleared(survey, &value, name);
        survey.found.notes.push(format!("{name}={value}"));
        survey.set(name, value);
    }
    let (home, config) = (survey.home.clone(), survey.path_from("XDG_CONFIG_HOME", ".config"));
    let named = |names: &[&str]| names.iter().find_map(|it| variable(it)).map(PathBuf::from);
    let pip = [
        "/etc/xdg/pip/pip.conf".into(),
        "/etc/pip.conf".into(),
        home.join(".pip/pip.conf"),
        config.join("pip/pip.conf"),
    ];
    let pip = pip.into_iter().chain(named(&["PIP_CONFIG_FILE"])).collect();
    let npm =
        named(&["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"]).unwrap_or(home.join(".npmrc"));
    for (own, files, keys) in [
        (".config/pip/pip.conf", pip, PIP_KEYS),
        (
            ".npmrc",
            vec!["/etc/npmrc".into(), "/usr/etc/npmrc".into(), "/usr/local/etc/npmrc".into(), npm],
            NPM_KEYS,
        ),
        (".yarnrc.yml", vec![home.join(".yarnrc.yml")], YARN_KEYS),
        (".condarc", vec![home.join(".condarc")], CONDA_KEYS),
        (".config/go/env", vec![named(&["GOENV"]).unwrap_or(config.join("go/env"))], GO_KEYS),
    ] {
        if let Some(settings) = filtered_lines(survey, &files, keys) {
            survey.put(own, settings);
        }
    }
    let uv = ["/etc/uv/uv.toml".into(), config.join("uv/uv.toml")];
    if let Some(settings) = filtered_toml(survey, &uv, UV_KEYS) {
        survey.put(".config/uv/uv.toml", settings);
    }
}

/// A setting's value as calls get it. The certificates and the folders of packages that it names are granted.
pub(super) fn cleared(survey: &mut Survey<'_>, value: &str, source: &str) -> String {
    let clean = without_secrets(value);
    let note = format!("an address in {source} is passed on without its password or token");
    if clean != value && !survey.found.notes.contains(&note) {
        survey.found.notes.push(note);
    }
    let clean = clean
        .strip_prefix("~/")
        .map_or(clean.clone(), |it| survey.home.join(it).display().to_string());
    let whole = clean.trim().trim_matches(['"', '\'']);
    let words = whole.split(|c: char| c.is_whitespace() || ",|".contains(c)).chain([whole]);
    let local = words.map(|word| word.strip_prefix("file://").unwrap_or(word));
    for path in local.filter(|it| it.starts_with('/')).flat_map(std::env::split_paths) {
        grant_named(survey, &path, source);
    }
    clean
}

fn grant_named(survey: &mut Survey<'_>, path: &Path, source: &str) {
    let Some(real) = survey.resolve(path).filter(|real| !survey.is_granted(real)) else { return };
    let holds_key = |file: &Path| {
        read_exactly(file).is_some_and(|it| memchr::memmem::find(&it, b"PRIVATE KEY").is_some())
    };
    if holds_key(&real) {
        let shown = shell_word(&real);
        return survey.found.shortfalls.push(format!(
            "{shown}, which {source} names, holds a private key and so is withheld; keep the certificates in a file of their own"
        ));
    }
    survey.grant(&real, &format!("{source} names it"));
    let may_be_key = |it: &PathBuf| {
        it.extension().is_none_or(|end| ["pem", "key", "crt", "0"].iter().any(|it| end == *it))
    };
    for file in children(&real).into_iter().filter(may_be_key) {
        if file.ends_with("private") || holds_key(&file) {
            survey.withhold(&file);
        }
    }
}

/// One `key = value` or `key: value`, with the further lines of its value.
#[derive(Debug, PartialEq)]
struct KeyLine<'t> {
    section: &'t str,
    key: &'t str,
    /// The `=` or `:`, as it was spaced.
    mark: &'t str,
    value: String,
}

/// Reads what INI files and the top of a YAML file have in common. It drops comments, and the
/// further lines of a value that are more than a word or an address.
fn key_lines(text: &str) -> Vec<KeyLine<'_>> {
    let (mut found, mut section, mut key_indent) = (Vec::<KeyLine>::new(), "", None);
    for whole in text.split(['\n', '\r']) {
        let line = whole.trim();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let comment = [" #", " ;", "\t#", "\t;"].iter().filter_map(|it| line.find(it)).min();
        let is_comment = |at: &usize| !line[*at..].contains('@') || !line[..*at].contains("://");
        let line = line[..comment.filter(is_comment).unwrap_or(line.len())].trim_end();
        let indent = whole.len() - whole.trim_start().len();
        let is_further = key_indent.is_some_and(|it| indent > it || line.starts_with("- "));
        if let Some(last) = found.last_mut().filter(|_| is_further) {
            let word = line.trim_start_matches("- ");
            if word.contains("://") || !word.contains(['=', ':', ' ']) {
                last.value += &format!("\n  {line}");
            }
        } else if line.starts_with('[') {
            (section, key_indent) = (line, None);
        } else {
            // npm's keys can hold a `:`, as in `@scope:registry`.
            let marks: &[char] = if line.starts_with(['@', '/']) { &['='] } else { &['=', ':'] };
            let (key, value) = line.split_once(marks).unwrap_or((line, ""));
            let (key, value) = (key.trim_end(), value.trim_start());
            let mark = &line[key.len()..line.len() - value.len()];
            found.push(KeyLine { section, key, mark, value: value.into() });
            // Only pip, which has sections, lets a line that has a value run on.
            key_indent = (!section.is_empty() || value.is_empty()).then_some(indent);
        }
    }
    found
}

/// The settings in `files` that `keys` names. A later file's wins.
fn filtered_lines(survey: &mut Survey<'_>, files: &[PathBuf], keys: &str) -> Option<String> {
    let mut sections: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for file in files {
        let (Some(text), source) = (survey.read_settings(file), shell_word(file)) else { continue };
        let mut kept = Vec::new();
        for KeyLine { section, key, mark, value } in key_lines(&text) {
            let unscoped =
                key.split_once(':').filter(|_| key.starts_with('@')).map_or(key, |it| it.1);
            let plain = |key: &str| key.to_lowercase().replace('_', "-");
            if keys.split_whitespace().any(|it| plain(it) == plain(unscoped)) {
                let line = format!("{key}{mark}{}\n", cleared(survey, &value, &source));
                sections.entry(section.into()).or_default().insert(plain(key), line);
                kept.push(key);
            }
        }
        survey
            .found
            .notes
            .extend((!kept.is_empty()).then(|| format!("{} from {source}", kept.join(", "))));
    }
    let section = |(header, lines): (String, BTreeMap<_, String>)| {
        let header = if header.is_empty() { header } else { header + "\n" };
        header + &lines.into_values().collect::<String>()
    };
    Some(sections.into_iter().map(section).collect()).filter(|text: &String| !text.is_empty())
}

/// The same for TOML, where `keys` has dotted paths with `*` for any one key.
pub(super) fn filtered_toml(
    survey: &mut Survey<'_>,
    files: &[PathBuf],
    keys: &str,
) -> Option<String> {
    let paths: Vec<Vec<_>> = keys.split_whitespace().map(|it| it.split('.').collect()).collect();
    let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
    let mut whole = Table::new();
    for file in files {
        let (Some(text), source) = (survey.read_settings(file), shell_word(file)) else { continue };
        // The parser's message quotes the line, which could be the one with the token.
        let Ok(table) = text.parse::<Table>() else {
            survey
                .found
                .shortfalls
                .push(format!("{source} is not valid TOML, so its settings are not passed on"));
            continue;
        };
        if let Some(Value::Table(kept)) = filter(survey, table.into(), &paths, &source) {
            let names: Vec<_> = kept.keys().map(String::as_str).collect();
            survey.found.notes.push(format!("{} from {source}", names.join(", ")));
            whole.extend(kept);
        }
    }
    Some(whole.to_string()).filter(|_| !whole.is_empty())
}

fn filter(survey: &mut Survey<'_>, value: Value, paths: &[&[&str]], source: &str) -> Option<Value> {
    match value {
        Value::Table(table) => {
            let keep = |(key, value): (String, Value)| {
                let below = paths.iter().filter_map(|path| path.split_first());
                let below = below.filter(|(first, _)| **first == "*" || **first == key);
                let below: Vec<_> = below.map(|(_, rest)| rest).collect();
                Some((key, filter(survey, value, &below, source)?))
            };
            let kept: Table = table.into_iter().filter_map(keep).collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        Value::Array(items) => {
            let kept: Vec<_> =
                items.into_iter().filter_map(|it| filter(survey, it, paths, source)).collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        _ if !paths.iter().any(|rest| rest.is_empty()) => None,
        Value::String(text) => Some(cleared(survey, &text, source).into()),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_whatever_surrounds_it_and_takes_no_secret_along() {
        let mut rng = fastrand::Rng::with_seed(15);
        let others = [
            "",
            "# index-url = SECRET",
            "  ; SECRET",
            "password = SECRET",
            "//example.com/:_authToken=SECRET",
            "    token: SECRET",
            "    _auth=SECRET",
            "é",
        ];
        for _ in 0..1000 {
            let (end, mark) = (
                rng.choice(["\n", "\r\n"]).unwrap(),
                rng.choice(["=", " = ", ": ", "\t=\t"]).unwrap(),
            );
            let comment = rng.choice(["", " ", " # SECRET", "\t; SECRET"]).unwrap();
            let mut lines: Vec<_> =
                (0..rng.usize(..5)).map(|_| rng.choice(others).unwrap()).collect();
            let wanted = format!("index-url{mark}https://example.com/a{comment}");
            lines.insert(rng.usize(..=lines.len()), &wanted);
            let text = format!("[global]{end}{}", lines.join(end));
            let found: Vec<_> =
                key_lines(&text).into_iter().filter(|it| it.key == "index-url").collect();
            let value = "https://example.com/a".into();
            assert_eq!(
                found,
                [KeyLine { section: "[global]", key: "index-url", mark, value }],
                "{text:?}"
            );
        }
    }
}
