use agui_schema::{Level, Registry};
use schemars::JsonSchema;
use serde_json::json;

use crate::{quoted, registry};

#[test]
fn unfinished_is_not_invalid_and_a_finished_part_is_judged_at_once() {
    let mut stream = registry().stream("m");
    let mut paths_after = |delta: &str| {
        stream.push(&quoted(delta));
        Vec::from_iter(stream.reasons().iter().map(|reason| reason.path.clone())).join(" ")
    };
    assert_eq!(paths_after("{'type':'form','title':'He"), "");
    assert_eq!(
        paths_after("llo','fields':[{'name':'o'},{'kind':'date'"),
        "/fields/0 /fields/1/kind"
    );
    assert_eq!(paths_after(",'name':'n'}],'note':{'a':1"), "/fields/0 /fields/1/kind /fields/1");
    assert_eq!(paths_after("}"), "/fields/0 /fields/1/kind /fields/1 /note");
    assert_eq!(
        stream.reasons()[2].to_string(),
        r#"/fields/1: "kind" is a required property; ended the list there"#
    );
}

#[test]
fn a_component_can_be_derived_from_a_recursive_type() {
    /// A tree.
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Tree {
        label: String,
        children: Option<Vec<Tree>>,
    }
    let mut registry = Registry::new();
    registry.register_type::<Tree>("tree").unwrap();
    assert_eq!(
        registry.render(&quoted("{'type':'tree','label':'a','children':[{'label':'b'}]}")).level,
        Level::Valid
    );
    let repaired = registry.render(&quoted("{'type':'tree','label':'a','children':[{'label':2}]}"));
    assert_eq!(repaired.reasons[0].path, "/children/0/label");

    let tool = json!(registry.tools()[0]);
    assert_eq!((&tool["name"], &tool["description"]), (&json!("tree"), &json!("A tree.")));
    assert_eq!(tool["parameters"]["required"], json!(["type", "label"]));
}

#[test]
fn keys_that_need_escaping_lead_to_their_schemas() {
    let mut registry = Registry::new();
    registry.register("odd", json!({"properties": {"a b/é~": {"type": "string"}}})).unwrap();
    assert_eq!(
        registry.render(&quoted("{'type':'odd','a b/é~':1}")).component.unwrap()["a b/é~"],
        "1"
    );
}

#[test]
fn a_bad_schema_or_a_reference_to_another_document_is_refused() {
    let existing = format!("file://{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    for schema in
        [json!({"type": 5}), json!(true), json!({"$ref": "other.json"}), json!({"$ref": existing})]
    {
        assert!(
            Registry::new().register("mine", schema).unwrap_err().to_string().contains("\"mine\"")
        );
    }
}

#[test]
fn a_tools_name_gives_its_arguments_their_type() {
    let mut registry = Registry::new();
    registry.register("note", json!({ "properties": { "text": { "type": "string" } } })).unwrap();
    let note = json!({ "type": "note", "text": "Hi" });
    for arguments in
        [r#"{"type":"note","text":"Hi"}"#, r#" { "text":"Hi"}"#, r#"{"text":"Hi","type":"note"}"#]
    {
        let mut stream = registry.stream("id").of_call("note");
        let (start, rest) = arguments.split_at(arguments.find("Hi").unwrap() + 2);
        let drawn = start.chars().filter_map(|letter| stream.push(&letter.to_string())).count();
        assert!(drawn > 0, "{arguments} is drawn as it streams");
        stream.push(rest);
        let rendered = stream.finish().0;
        assert_eq!((rendered.component.as_ref(), rendered.reasons.len()), (Some(&note), 0));
    }
    assert_eq!(registry.render_call("note", "{}").component, Some(json!({ "type": "note" })));
    assert_eq!(registry.render_call("note", r#"{"ty"#).component, None);
    assert_eq!(registry.render_call("unknown", r#"{"days":["#).text.unwrap(), r#"{"days":["#);
}
