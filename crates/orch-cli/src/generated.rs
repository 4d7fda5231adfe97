//! The references that are made from the code, and the tests that keep them current.

use std::{env, fs, path::Path};

use clap::{Arg, Command, CommandFactory};
use orch_engine::settings::{plan_schema, project_schema, user_schema};
use serde_json::Value;

use crate::args::Cli;

/// What comes before this line in a page is written by hand.
const MARK: &str =
    "<!-- The rest is generated: ORCH_BLESS=1 cargo test -p orch-cli generated -->\n";

#[test]
fn the_command_reference_is_current() {
    let cli = Cli::command();
    cli.clone().debug_assert();
    let mut text = format!("\n## Global options\n{}", arguments(&cli));
    text.extend(cli.get_subcommands().filter(|it| !it.is_hide_set()).map(command));
    check_page("docs/commands.md", &text);
}

#[test]
fn the_settings_reference_is_current() {
    let is_for_projects = |name: &str| project_schema()["properties"].get(name).is_some();
    let mut text = String::new();
    for (title, wanted) in [("Tables for any file", true), ("Tables for your own file", false)] {
        text += &format!("\n## {title}\n");
        for (name, schema) in
            keys(user_schema()).filter(|(name, _)| is_for_projects(name) == wanted)
        {
            let (name, entry) = match &schema["additionalProperties"] {
                entry @ Value::Object(_) => (format!("{name}.NAME"), entry),
                _ => (name.clone(), schema),
            };
            text += &format!("\n### `[{name}]`\n\n{}\n{}", description(schema), table(entry));
        }
    }
    let task = &plan_schema()["properties"]["tasks"]["items"];
    text += &format!("\n## A task in a plan\n{}", table(task));
    check_page("docs/settings.md", &text);
}

#[test]
fn the_schemas_are_current() {
    for (name, schema) in
        [("project", project_schema()), ("user", user_schema()), ("plan", &plan_schema())]
    {
        check(&format!("schemas/{name}.json"), |_| format!("{schema:#}\n"));
    }
}

fn check_page(path: &str, text: &str) {
    check(path, |old| format!("{}{MARK}{text}", old.split(MARK).next().unwrap_or_default()));
}

fn check(path: &str, expected: impl FnOnce(&str) -> String) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    let old = fs::read_to_string(&file).unwrap_or_default();
    let new = expected(&old);
    if env::var_os("ORCH_BLESS").is_some() {
        fs::write(file, new).unwrap();
    } else {
        assert!(old == new, "{path} is out of date: run this test with ORCH_BLESS=1");
    }
}

fn command(command: &Command) -> String {
    let name = format!("orch {}", command.get_name());
    let about = command.get_long_about().or(command.get_about()).expect("help for each command");
    let about = about.to_string();
    let (summary, rest) = about.split_once("\n\n").unwrap_or((&about, ""));
    let usage = command.clone().bin_name(&name).render_usage().to_string().replace("Usage: ", "");
    let about = format!("{summary}. {rest}");
    format!(
        "\n## `{name}`\n\n{}\n\n```text\n{usage}\n```\n{}",
        about.trim_end(),
        arguments(command)
    )
}

fn arguments(command: &Command) -> String {
    let mut command = command.clone().disable_help_flag(true).disable_version_flag(true);
    command.build();
    let rows: String =
        command.get_arguments().filter(|it| !it.is_hide_set()).map(argument).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn argument(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    let name = format!("{}{arg}", short.map(|short| format!("-{short}, ")).unwrap_or_default());
    let mut meaning = arg.get_help().expect("help for each argument").to_string();
    let choices = arg.get_possible_values().into_iter().map(|choice| {
        let is_default = arg.get_default_values().iter().any(|it| it == choice.get_name());
        let help = choice.get_help().map(|help| format!(": {help}")).unwrap_or_default();
        format!("<br>`{}`{}{help}", choice.get_name(), if is_default { " (default)" } else { "" })
    });
    meaning.extend(choices);
    format!("| `{}` | {} |\n", cell(&name), cell(&meaning))
}

fn table(schema: &Value) -> String {
    let row = |(name, key): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        let default = match &key["default"] {
            Value::Null if is_required => "required".to_owned(),
            Value::Null => String::new(),
            value => format!("`{value}`"),
        };
        format!("| `{name}` | {} | {default} | {} |\n", kind(key), cell(&description(key)))
    };
    let rows: String = keys(schema).map(row).collect();
    format!("\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n{rows}")
}

fn kind(schema: &Value) -> String {
    if let Some(choices) = ["oneOf", "anyOf", "enum"].iter().find_map(|key| schema[key].as_array())
    {
        let kinds: Vec<_> = choices.iter().map(kind).filter(|kind| !kind.is_empty()).collect();
        return kinds.join(", ");
    }
    if let Some(word) = schema.as_str().or(schema["const"].as_str()) {
        return format!("`{word}`");
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("array") if schema["items"]["type"] == "string" => "list of strings".to_owned(),
        Some("array") => format!("list of {}", kind(&schema["items"])),
        Some("object") => "table".to_owned(),
        Some("null") | None => String::new(),
        Some(name) => name.to_owned(),
    }
}

fn keys(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().expect("a description for each key").replace('\n', " ")
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
