//! Grants the files that tools look for in every folder above a project, and fail on if they cannot read.

use agentbox_tool::text::shell_word;

use super::secrets::may_hold_secret;
use super::survey::Survey;

const VERSIONS: &str = ".tool-versions .python-version .ruby-version .node-version .nvmrc rust-toolchain rust-toolchain.toml";
/// No tool puts a login in these, though a person might.
const SETTINGS: &str = ".yarnrc .editorconfig";
/// A login at any time would put its token in these.
const LOGINS: [&str; 2] = [".npmrc", ".yarnrc.yml"];

pub(super) fn grant(survey: &mut Survey<'_>) {
    for root in survey.roots {
        for folder in root.ancestors().skip(1) {
            for name in VERSIONS.split_whitespace().chain(SETTINGS.split_whitespace()) {
                let file = folder.join(name);
                // The folder may have been another server's root, and a link there its calls' work.
                let is_plain = file.symlink_metadata().is_ok_and(|it| it.is_file());
                let is_harmless = |text: String| VERSIONS.contains(name) || !may_hold_secret(&text);
                if is_plain && survey.read(&file).is_some_and(is_harmless) {
                    survey.grant(&file, "tools read it from above the root");
                }
            }
            let logins = LOGINS.map(|name| folder.join(name));
            for file in logins.iter().filter(|it| it.exists() && root.join("yarn.lock").exists()) {
                if survey.resolve(file).is_some_and(|real| !survey.is_given(&real)) {
                    survey.found.shortfalls.push(format!(
                        "yarn can fail on {}, which is withheld since logins are kept there; Yarn 1 does without it under `yarn --no-default-rc`",
                        shell_word(file)
                    ));
                }
            }
        }
    }
}
