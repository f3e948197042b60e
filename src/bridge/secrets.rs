//! Expands `${VAR}` in a server's settings, and keeps the values out of every message.

use std::ffi::OsStr;

use crate::config::ServerEntry;
use crate::runtime::Launch;

/// What a stdio server inherits. The rest of our environment may hold other servers' secrets.
const INHERITED: [&str; 11] = [
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
const INHERITED_PREFIXES: [&str; 2] = ["LC_", "XDG_"];
/// A shorter value in an `envFile`, such as `1` or `true`, is no secret, and hiding it garbles messages.
const SHORTEST_SECRET: usize = 6;

/// The values that were put in, each with the text that stood for it.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<(String, String)>);

impl Secrets {
    /// The entry with its variables expanded, and with the whole of its `env` and `dir`. The error
    /// names a variable that is not set.
    pub fn expand(
        entry: &ServerEntry,
        launch: Option<&Launch>,
    ) -> Result<(ServerEntry, Self), String> {
        let (mut entry, mut secrets) = (entry.clone(), Self::default());
        let cleaned =
            |name: &str| launch?.environment.get(OsStr::new(name))?.to_str().map(String::from);
        // `PATH = "/more:${PATH}"` names one folder, not every one that was taken out of the list.
        let variable = |name: &str| match launch {
            Some(_)
                if name == "PATH"
                    || (name.ends_with("PATH")
                        && std::env::var(name).is_ok_and(|it| it.contains(':'))) =>
            {
                Some(cleaned(name).unwrap_or_default())
            }
            _ => std::env::var(name).ok(),
        };
        entry.dir = launch.map(|launch| launch.dir.clone());
        let mut dir = entry.dir.as_ref().and_then(|dir| dir.to_str()).map(str::to_owned);
        let texts = entry
            .command
            .iter_mut()
            .chain(entry.env.values_mut())
            .chain(entry.headers.values_mut());
        for text in texts.chain(&mut entry.url).chain(&mut dir) {
            *text = secrets.expand_text(text, variable)?;
        }
        entry.dir = dir.map(Into::into).or(entry.dir);
        for (name, value) in entry.env_file.take().into_iter().flat_map(|(_, variables)| variables)
        {
            if value.len() >= SHORTEST_SECRET {
                secrets.0.push((value.clone(), format!("${{{name}}}")));
            }
            entry.env.entry(name).or_insert(value);
        }
        let names = launch
            .iter()
            .flat_map(|launch| launch.environment.keys().filter_map(|name| name.to_str()));
        let is_inherited = |name: &&str| {
            INHERITED.contains(name)
                || INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        for (name, value) in
            names.filter(is_inherited).filter_map(|name| Some((name, cleaned(name)?)))
        {
            entry.env.entry(name.to_owned()).or_insert(value);
        }
        secrets.0.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Ok((entry, secrets))
    }

    /// Knows `${VAR}`, `${VAR:-default}` and `${env:VAR}`.
    fn expand_text(
        &mut self,
        mut text: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, (inside, after))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            let name = name.strip_prefix("env:").unwrap_or(name);
            expanded += before;
            match (variable(name).filter(|value| !value.is_empty() || default.is_none()), default) {
                (Some(value), _) => {
                    expanded += &value;
                    self.0.push((value, format!("${{{name}}}")));
                }
                (None, Some(default)) => expanded += default,
                (None, None) => {
                    return Err(format!("its settings use ${{{name}}}, which is not set"));
                }
            }
            text = after;
        }
        Ok(expanded + text)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0
            .iter()
            .filter(|(value, _)| !value.is_empty())
            .fold(text.to_owned(), |text, (value, name)| text.replace(value, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hiding_undoes_expanding() {
        let mut rng = fastrand::Rng::with_seed(5);
        let variable = |name: &str| (name == "KEY").then(|| "s3cret".to_owned());
        for _ in 0..500 {
            let text: String = (0..rng.usize(..6))
                .map(|_| rng.choice(["${KEY}", "$ ", "}", "é", "/"]).unwrap())
                .collect();
            let mut secrets = Secrets::default();
            let expanded = secrets.expand_text(&text, variable).unwrap();
            assert_eq!(expanded, text.replace("${KEY}", "s3cret"));
            assert_eq!(secrets.hide(&expanded), text);
        }
        assert_eq!(
            Secrets::default().expand_text("${NO:-a}${env:KEY}${", variable).unwrap(),
            "as3cret${"
        );
        assert!(Secrets::default().expand_text("${NO}", variable).unwrap_err().contains("${NO}"));
    }
}
