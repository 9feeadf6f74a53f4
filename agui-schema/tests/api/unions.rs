//! Recursive unions, which are the usual schema for a layout.

use agui_schema::{Level, Registry};
use schemars::JsonSchema;
use serde_json::json;

use crate::invariant::drawn;
use crate::quoted;

#[derive(JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
enum Part {
    Row { children: Vec<Part> },
    Column { children: Vec<Part> },
    Card { children: Vec<Part> },
    Text { text: String },
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Layout {
    root: Part,
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.register_type::<Layout>("layout").unwrap().register_type::<Part>("part").unwrap();
    registry
}

/// Trying each branch in turn would take 3⁴⁵ steps, so this ends only if the time is linear.
#[test]
fn a_deep_layout_is_judged_whatever_the_order_of_its_keys() {
    let sibling = "{'kind':'text','text':'kept'}";
    for (opening, closing) in [
        (format!("{{'kind':'card','children':[{sibling},"), "]}"),
        (format!("{{'children':[{sibling},"), "],'kind':'card'}"),
    ] {
        for (key, level) in [("text", Level::Valid), ("txt", Level::Repaired)] {
            let innermost = format!("{{'kind':'text','{key}':'hi'}}");
            let output = format!(
                "{{'type':'layout','root':{}{innermost}{}}}",
                opening.repeat(45),
                closing.repeat(45)
            );
            let (rendered, _) = drawn(&registry(), &quoted(&output), 4);
            assert_eq!(rendered.level, level);
            assert_eq!(rendered.component.unwrap().to_string().matches("kept").count(), 45);
        }
    }
}

#[test]
fn a_tagged_union_grows_part_by_part() {
    let output = "{'type':'part','kind':'row','children':[{'kind':'card','children':[{'kind':'text','text':'One'},{'kind':'text','text':'Two'}]}]}";
    let (_, states) = drawn(&registry(), &quoted(output), 1);
    let inner = |state: &serde_json::Value| state["children"][0]["children"].clone();
    let text = |text| json!({ "kind": "text", "text": text });
    for expected in
        [json!([]), json!([text("On")]), json!([text("One")]), json!([text("One"), text("T")])]
    {
        assert!(states.iter().any(|state| inner(state) == expected), "{expected}");
    }
}

#[test]
fn a_fault_in_a_branch_is_named_and_repaired_by_that_branch() {
    let render = |part| registry().render(&quoted(&format!("{{'type':'layout','root':{part}}}")));
    let repaired = render("{'kind':'text','text':12,'size':1}");
    assert_eq!(repaired.component.unwrap()["root"], json!({ "kind": "text", "text": "12" }));
    assert_eq!(
        render("{'kind':'text'}").reasons[0].to_string(),
        r#"/root: "text" is a required property; dropped it"#
    );
}

#[test]
fn references_by_id_are_followed_and_one_that_never_ends_is_refused() {
    let schema = json!({
        "$id": "https://example.com/it",
        "properties": { "a": { "$ref": "name#/$defs/short%20text" } },
        "$defs": { "name": { "$id": "name", "$defs": { "short text": { "$ref": "#/$defs/two" }, "two": { "maxLength": 2 } } } },
    });
    let mut registry = Registry::new();
    registry.register("it", schema).unwrap();
    assert_eq!(registry.render(&quoted("{'type':'it','a':'ab'}")).level, Level::Valid);
    assert_ne!(registry.render(&quoted("{'type':'it','a':'abc'}")).level, Level::Valid);
    assert!(registry.register("loop", json!({ "anyOf": [{ "$ref": "#" }] })).is_err());
}
