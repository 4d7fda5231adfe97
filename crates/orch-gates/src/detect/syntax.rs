//! How each kind of file is parsed, without running it.

use orch_core::gate::GateKind;
use serde::{Deserialize, de::IgnoredAny};

use crate::Files;
use crate::files::{in_folder, matches, split};
use crate::gate::{Action, Gate};
use crate::python;
use crate::toolchain::Need;

/// A way to find syntax errors.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Parser {
    /// A shell command that reads paths from stdin, each ended by NUL.
    Program { program: &'static str, command: &'static str, reads: Reads },
    /// Our own, from a file's text to its first error.
    BuiltIn { parse: fn(&str) -> Result<(), String>, reads: Reads },
}

/// Whether a file is in the plain language, rather than a dialect with the same extension.
type Reads = fn(&Files, &str) -> bool;

impl Parser {
    pub(super) fn gate(self, name: &str, files: &Files, sources: &[&str]) -> Option<Gate> {
        let (program, reads) = match self {
            Self::Program { program, reads, .. } => (Some(program), reads),
            Self::BuiltIn { reads, .. } => (None, reads),
        };
        let paths = files.matching(sources).filter(|path| reads(files, path));
        let paths: Vec<_> = paths.map(str::to_owned).collect();
        let with = program.map(|program| format!(" with {program}")).unwrap_or_default();
        let need = |program| match program {
            "python3" => python::need_of(files),
            _ => Need::program(program),
        };
        (!paths.is_empty()).then(|| Gate {
            name: name.into(),
            command: format!("parse {}{with}", sources.join(" ")),
            kind: GateKind::Syntax,
            needs: program.map(need).into_iter().collect(),
            action: Action::Parse(self, paths),
        })
    }
}

pub(super) const PYTHON: Parser = Parser::Program {
    program: "python3",
    command: concat!("python3 -I -W ignore -c '", include_str!("parse.py"), "'"),
    reads: |_, path| !is_template(path),
};

pub(super) const JAVASCRIPT: Parser = Parser::Program {
    program: "node",
    command: concat!(
        "node --no-warnings --experimental-vm-modules -e '",
        include_str!("parse.js"),
        "'"
    ),
    reads: |files, path| {
        // In these projects a `.js` file may hold JSX or type annotations.
        let dialects = ["\"react\"", "\"preact\"", "\"solid-js\"", "\"flow-bin\"", "/preset-react"];
        let transpiled =
            |package: String| dialects.iter().any(|d| files.text(&package).contains(d));
        let dialect =
            path.ends_with(".js") && files.upwards(split(path).0, "package.json").any(transpiled);
        !dialect && !is_template(path)
    },
};

pub(super) const SHELL: Parser = each("bash", "xargs -0 -n 1 bash -O extglob -n");
pub(super) const RUBY: Parser = each("ruby", "xargs -0 -n 1 ruby -c >/dev/null");
pub(super) const PHP: Parser =
    each("php", r#"xargs -0 -n 1 sh -c 'said=$(php -l "$0" 2>&1) || ! echo "$said"'"#);

pub(super) const JSON: Parser = Parser::BuiltIn {
    parse: |text| serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|e| e.to_string()),
    reads: |_, path| {
        let commented = matches(JSON_WITH_COMMENTS, path)
            || in_folder(&[".devcontainer", ".vscode", ".zed"], path);
        !commented && !is_template(path)
    },
};

pub(super) const TOML: Parser = Parser::BuiltIn {
    parse: |text| text.parse::<toml::Table>().map(drop).map_err(|error| error.to_string()),
    reads: |_, path| !is_template(path),
};

pub(super) const YAML: Parser = Parser::BuiltIn {
    // This is libyaml, whose leniency about indentation real files rely on.
    parse: |text| {
        let mut documents = serde_norway::Deserializer::from_str(text);
        let parsed = documents.try_for_each(|it| IgnoredAny::deserialize(it).map(drop));
        parsed.map_err(|error| error.to_string())
    },
    // A conda recipe is a Jinja template.
    reads: |_, path| !is_template(path) && !matches(&["meta.yaml"], path),
};

const JSON_WITH_COMMENTS: &[&str] = &[
    ".*.json",
    "api-extractor*.json",
    "appsettings*.json",
    "deno.json",
    "devcontainer.json",
    "jsconfig*.json",
    "language-configuration.json",
    "launchSettings.json",
    "rush.json",
    "tsconfig*.json",
    "tslint.json",
    "turbo.json",
    "typedoc.json",
];

const fn each(program: &'static str, command: &'static str) -> Parser {
    Parser::Program { program, command, reads: |_, path| !is_template(path) }
}

fn is_template(path: &str) -> bool {
    in_folder(&["template", "template-*", "templates"], path)
}
