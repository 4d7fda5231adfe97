//! One source of settings, parsed and checked alone so that an error can point into it.

use std::path::Path;

use orch_core::policy::Policy;
use serde::Deserialize;
use toml::{
    Table,
    de::{DeTable, Deserializer},
};

use super::{
    GATE_POLICY_VARIABLE, Place, SettingsError,
    file::{check_size, read_text},
    keys,
    tables::{UserTables, user_schema},
    values,
};

/// One source of settings, known to be valid.
#[derive(Debug, Clone)]
pub struct Layer {
    file: Place,
    pub(super) table: Table,
    pub(super) user: UserTables,
}

#[derive(PartialEq)]
enum Author {
    User,
    Project,
}

impl Layer {
    /// Parses settings that the user wrote. `origin` names them in messages.
    pub fn user(origin: &str, text: &str) -> Result<Self, SettingsError> {
        Self::parse(origin, text, Author::User)
    }

    /// Parses a repository's settings, which may not choose agents, hosts or the sandbox.
    pub fn project(origin: &str, text: &str) -> Result<Self, SettingsError> {
        Self::parse(origin, text, Author::Project)
    }

    /// Reads a file of the user's. An agent's paths are relative to its folder.
    pub fn read(path: &Path) -> Result<Self, SettingsError> {
        let mut layer = Self::user(&path.to_string_lossy(), &read_text(path)?)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        layer.user.agents.values_mut().for_each(|agent| agent.anchor(folder));
        Ok(layer)
    }

    /// The name that messages give this layer.
    pub fn origin(&self) -> &str {
        &self.file.origin
    }

    pub(super) fn gate_policy(value: &str) -> Result<Self, SettingsError> {
        let file = Place::whole(GATE_POLICY_VARIABLE, "");
        let policy = value.trim().to_lowercase();
        if !matches!(policy.as_str(), "strict" | "advisory") {
            let problem = format!("`{value}` is not a gate policy");
            return Err(file.invalid(problem).help("set it to `strict` or `advisory`"));
        }
        let table = toml::toml! { gates.integration_gate_policy = policy };
        Ok(Self { file, table, user: UserTables::default() })
    }

    /// Where this layer sets `key`, if it does.
    pub(super) fn place_of(&self, key: &[&str]) -> Option<Place> {
        let (last, tables) = key.split_last()?;
        tables
            .iter()
            .try_fold(&self.table, |table, name| table.get(*name)?.as_table())?
            .get(*last)?;
        Some(self.file.at(keys::span_of(&self.file.text, key)))
    }

    fn parse(origin: &str, text: &str, author: Author) -> Result<Self, SettingsError> {
        // A committed file comes from git, and has not been measured yet.
        check_size(text.as_bytes())
            .map_err(|source| SettingsError::Read { path: origin.into(), source })?;
        let file = Place::whole(origin, text);
        let invalid = |error: toml::de::Error| file.at(error.span()).invalid(error.message());
        let document = DeTable::parse(&file.text).map_err(invalid)?;
        if author == Author::Project {
            refuse_user_tables(document.get_ref(), &file)?;
        }
        let reader = || Deserializer::from(document.clone());
        let untyped = serde_json::Value::deserialize(reader()).map_err(invalid)?;
        keys::check(&untyped, user_schema(), |key| file.at(keys::span_of(&file.text, key)))?;

        let policy = Policy::deserialize(reader()).map_err(invalid)?;
        let user = UserTables::deserialize(reader()).map_err(invalid)?;
        let table = Table::deserialize(reader()).map_err(invalid)?;
        let layer = Self { file: file.clone(), table, user };
        match values::first_fault(&policy) {
            Some((key, problem)) => {
                Err(layer.place_of(&key).unwrap_or(file.clone()).invalid(problem))
            }
            None => Ok(layer),
        }
    }
}

fn refuse_user_tables(document: &DeTable<'_>, file: &Place) -> Result<(), SettingsError> {
    let mut keys = document.keys();
    let Some(key) = keys.find(|key| UserTables::NAMES.contains(&key.get_ref().as_ref())) else {
        return Ok(());
    };
    let problem = format!("a project may not set [{}]", key.get_ref());
    Err(file.at(key.span()).invalid(problem).help(
        "it decides what runs on your machine or where your code goes, so it belongs in your own \
         settings (`orch doctor` shows the file) or in a file that you pass with --config",
    ))
}
