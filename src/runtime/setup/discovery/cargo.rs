//! Passes on cargo's settings, which it also looks for in every folder above the project.

use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;

use super::mirrors::{cleared, filtered_toml};
use super::secrets::may_hold_secret;
use super::survey::Survey;

const KEYS: &str =
    "source.*.* registries.*.index registries.*.protocol registry.default net.offline net.retry
    net.git-fetch-with-cli http.cainfo http.check-revoke http.multiplexing http.timeout";
/// What changes a build, where cargo cannot read it from the user's own file.
const BUILD_KEYS: &str =
    "build.jobs build.rustflags build.target target.*.linker target.*.rustflags alias.*
    profile.*.* resolver.*";

pub(super) fn pass_on(survey: &mut Survey<'_>, cache: &Path) {
    for (name, value) in std::env::vars_os() {
        if let Some((name, value)) = name.to_str().zip(value.to_str())
            && name.starts_with("CARGO_REGISTRIES_")
            && (name.ends_with("_INDEX") || name.ends_with("_PROTOCOL"))
        {
            let value = cleared(survey, value, name);
            survey.set(name, value);
        }
    }
    let file_in = |folder: PathBuf| {
        ["config", "config.toml"].map(|name| folder.join(name)).into_iter().find(|it| it.exists())
    };
    let folders = survey.roots.first().into_iter().flat_map(|root| root.ancestors().skip(1));
    let above: Vec<_> = folders.filter_map(|it| file_in(it.join(".cargo"))).collect();
    let own = file_in(survey.path_from("CARGO_HOME", ".cargo"));
    let is_harmless = |file: &PathBuf| {
        // A folder above may have been another server's root, and a link there its calls' work.
        let is_itself = own.as_ref() == Some(file) || survey.resolve(file).as_ref() == Some(file);
        let text = survey.read(file).filter(|text| is_itself && !may_hold_secret(text));
        text.is_some_and(|text| text.parse::<toml::Table>().is_ok_and(|it| !it.contains_key("env")))
    };
    let is_read_anyway = match above.iter().find(|file| !is_harmless(file)) {
        Some(file) => {
            survey
                .found
                .notes
                .push(format!("{} is withheld, since it may hold a secret", shell_word(file)));
            // cargo fails on a file that it cannot read, and has no other way to end its search.
            survey.set("__CARGO_TEST_ROOT", &survey.roots[0]);
            false
        }
        None => {
            let granted =
                above.iter().map(|it| survey.grant(it, "cargo reads it from above the root"));
            let granted: Vec<_> = granted.collect();
            own.as_ref().is_some_and(|own| granted.contains(&survey.resolve(own)))
        }
    };
    // Lists are joined across files, so they must not come twice.
    let keys = [KEYS, if is_read_anyway { "" } else { BUILD_KEYS }].join(" ");
    let settings = filtered_toml(survey, own.as_slice(), &keys);
    survey.put(cache.join("cargo/config.toml"), settings.unwrap_or_default());
}
