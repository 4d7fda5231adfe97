//! Runs GraphQL documents against the part of the schema in [`schema`].

mod schema;

use graphql_parser::query::{self as ast, Definition, OperationDefinition, Selection};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::schema::Node;
use super::State;
use super::call::{Answer, Call, Refusal};
use crate::http::Response;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    query: String,
    #[serde(default)]
    variables: Value,
}

/// Why a document has no result. GitHub says so with status 200.
enum Error {
    /// An error's `type` and `message`.
    Failed(&'static str, String),
    /// The document asks for something that the double does not have.
    Unknown(String),
}

struct Execution<'a> {
    state: &'a mut State,
    call: &'a Call<'a>,
    variables: Value,
}

pub(super) fn serve(state: &mut State, call: &Call) -> Answer {
    call.login()?;
    let misuse = |error: &dyn ToString| Refusal::misuse(400, error.to_string());
    let Body { query, variables } =
        serde_json::from_slice(&call.request.body).map_err(|it| misuse(&it))?;
    let document = ast::parse_query::<&str>(&query).map_err(|it| misuse(&it))?;
    let (root, selection) = match &document.definitions[..] {
        [Definition::Operation(OperationDefinition::SelectionSet(set))] => (Node::Query, set),
        [Definition::Operation(OperationDefinition::Query(it))] => (Node::Query, &it.selection_set),
        [Definition::Operation(OperationDefinition::Mutation(it))] => {
            (Node::Mutation, &it.selection_set)
        }
        _ => return Err(misuse(&"the document must be one query or mutation")),
    };
    let body = match (Execution { state, call, variables }).select(&root, &selection.items) {
        Ok(data) => json!({"data": data}),
        Err(Error::Failed(kind, message)) => {
            json!({"data": null, "errors": [{"type": kind, "message": message}]})
        }
        Err(Error::Unknown(what)) => return Err(misuse(&format!("unknown {what}"))),
    };
    Ok(Response::json(200, &body))
}

impl Execution<'_> {
    fn select<'q>(
        &mut self,
        node: &Node,
        selections: &[Selection<'q, &'q str>],
    ) -> Result<Value, Error> {
        match node {
            Node::Data(value) if selections.is_empty() || value.is_null() => {
                return Ok(value.clone());
            }
            Node::List(nodes) => {
                return nodes.iter().map(|it| self.select(it, selections)).collect();
            }
            _ => {}
        }
        let mut fields = Map::new();
        for selection in selections {
            let Selection::Field(field) = selection else {
                return Err(Error::Unknown("syntax: a fragment".to_owned()));
            };
            let arguments =
                field.arguments.iter().map(|(name, value)| (*name, self.evaluate(value)));
            let child = self.field(node, field.name, &arguments.collect())?;
            let value = self.select(&child, &field.selection_set.items)?;
            fields.insert(field.alias.unwrap_or(field.name).to_owned(), value);
        }
        Ok(fields.into())
    }

    fn evaluate<'q>(&self, value: &ast::Value<'q, &'q str>) -> Value {
        match value {
            ast::Value::Variable(name) => self.variables[name].clone(),
            ast::Value::Int(number) => number.as_i64().into(),
            ast::Value::Float(number) => (*number).into(),
            ast::Value::String(text) => text.as_str().into(),
            ast::Value::Enum(name) => (*name).into(),
            ast::Value::Boolean(flag) => (*flag).into(),
            ast::Value::Null => Value::Null,
            ast::Value::List(items) => items.iter().map(|item| self.evaluate(item)).collect(),
            ast::Value::Object(fields) => {
                fields.iter().map(|(name, value)| (*name, self.evaluate(value))).collect()
            }
        }
    }
}
