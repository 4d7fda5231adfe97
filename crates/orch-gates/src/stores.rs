//! Keeping what one workspace builds and installs apart from the others and from the user's own.

use std::path::Path;
use std::{env, fs};

use orch_process::Launcher;

use crate::Result;
use crate::error::at;

/// Unless told to copy, pnpm hard-links from its store, so that an edit to an installed file changes
/// every install. Its versions read different prefixes.
const PNPM: &[(&str, &str)] = &[
    ("npm_config_package_import_method", "clone-or-copy"),
    ("pnpm_config_package_import_method", "clone-or-copy"),
    ("pnpm_config_enable_global_virtual_store", "false"),
];

/// Cargo's settings for its build folders, and the variables that override them.
const CARGO_FOLDERS: &[(&str, &str)] =
    &[("target-dir", "CARGO_BUILD_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")];

/// `launcher` with the variables that keep installs and builds inside `workspace`.
///
/// npm warns of the settings that it does not know, so pnpm's are only set if `uses_pnpm`.
pub(crate) fn unshared(mut launcher: Launcher, workspace: &Path, uses_pnpm: bool) -> Launcher {
    for (key, variable) in CARGO_FOLDERS {
        if cargo_shares(key, &launcher, workspace) {
            launcher = launcher.env(variable, workspace.join("target"));
        }
    }
    launcher.env("UV_LINK_MODE", "copy").envs(PNPM.iter().copied().filter(|_| uses_pnpm))
}

/// The variables that say where tools are installed for the whole user, and their places in a folder.
const INSTALL_PLACES: &[(&str, &str)] = &[
    ("CARGO_INSTALL_ROOT", ""),
    ("GOBIN", "bin"),
    ("PIPX_BIN_DIR", "bin"),
    ("PIPX_HOME", "pipx"),
    ("UV_TOOL_BIN_DIR", "bin"),
    ("UV_TOOL_DIR", "uv"),
];

/// `launcher` for an agent, whose `npm install -g`, `cargo install` and the like go to the empty `folder`.
/// They then neither change the user's tools nor help a gate.
pub fn with_private_installs(launcher: Launcher, folder: &Path) -> Result<Launcher> {
    let path = launcher.var("PATH").unwrap_or_default();
    let folders = [folder.join("bin")].into_iter().chain(env::split_paths(&path));
    let launcher = launcher.env("PATH", env::join_paths(folders).unwrap_or(path.clone()));
    let launcher =
        launcher.envs(INSTALL_PLACES.iter().map(|(name, place)| (name, folder.join(place))));
    fs::create_dir_all(folder.join("lib")).map_err(at(folder))?;
    if launcher.var("NVM_DIR").is_none() {
        return Ok(launcher.env_remove("NPM_CONFIG_PREFIX").env("npm_config_prefix", folder));
    }
    // nvm takes Node off `PATH` if it finds that variable. It allows no prefix in the user's settings
    // either, so npm's global ones decide.
    let config = folder.join("npmrc");
    fs::write(&config, format!("prefix={}\n", folder.display())).map_err(at(&config))?;
    Ok(launcher.env("npm_config_globalconfig", config))
}

/// Whether the cargo config that decides `build.KEY` puts that folder outside `workspace`.
fn cargo_shares(key: &str, launcher: &Launcher, workspace: &Path) -> bool {
    let in_home = || Some(Path::new(&launcher.var("HOME")?).join(".cargo"));
    let global = launcher.var("CARGO_HOME").map(Into::into).or_else(in_home);
    let folders = workspace.ancestors().map(|dir| dir.join(".cargo")).chain(global);
    let mut configs = folders.flat_map(|dir| [dir.join("config"), dir.join("config.toml")]);
    let verdict = configs.find_map(|path| {
        let config: toml::Table = fs::read_to_string(&path).ok()?.parse().ok()?;
        let folder = config.get("build")?.get(key)?.as_str()?;
        Some(!path.starts_with(workspace) || folder.starts_with('/') || folder.starts_with(".."))
    });
    verdict.unwrap_or(false)
}
