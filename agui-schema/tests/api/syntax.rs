//! What real models write in place of one JSON object.

use agui_schema::{Level, Registry};
use serde_json::json;

use crate::invariant::drawn;
use crate::{quoted, registry};

#[test]
fn what_can_mean_only_one_thing_is_repaired() {
    let expected = json!({ "type": "table", "columns": ["Ann's", "b"], "rows": [["c"], ["d"]] });
    // A backtick stands for an apostrophe.
    for output in [
        "<think>Perhaps {'type':'table','columns':['draft'],'rows':[]}?</think>{'type':'table','columns':['Ann`s','b'],'rows':[['c'],['d']]}",
        "{'type':'table','columns':['draft'],'rows':[]} No.</think>{'type':'table','columns':['Ann`s','b'],'rows':[['c'],['d']]}",
        "{'type':'table' 'columns':['Ann`s' 'b']\n'rows':[['c']['d']]}",
        r"{'type':'table','columns':'[\'Ann`s\',\'b\']','rows':[['c'],['d']]}",
        "Here: {`type`: `table`, columns: [`Ann`s`, 'b'], `rows`: [[`c`], [`d`],]}",
        "{'result':{'component':{'type':'table','columns':['Ann`s','b'],'rows':[['c'],['d']]}}}",
        "{'table':{'columns':['Ann`s','b'],'rows':[['c'],['d']]}}",
        "{'type':'table','props':{'columns':['Ann`s','b'],'rows':[['c'],['d']]}}",
        "{'type':'table','columns':['Ann`s, 'b],'rows':[['c'],['d']]}",
        "{'type':'table','columns':['Ann`s”,'b'],'rows':[['c'],['d”]]}",
        "{'type':'table','columns':['Ann`s','b'},'rows':[['c'],['d']]}",
        "{'type':'table','columns':['Ann`s','b'],'rows':[['c'],['d']}",
        "{{'type':'table','columns':['Ann`s','b'],'rows':[['c'],['d']]}}",
    ] {
        let rendered = registry().render(&quoted(output).replace('`', "'"));
        assert_eq!(
            (rendered.level, rendered.component.as_ref()),
            (Level::Repaired, Some(&expected)),
            "{output}: {rendered:?}"
        );
    }
}

#[test]
fn a_draft_inside_thinking_is_never_shown() {
    let output = quoted(" <think>{'type':'list','items':['draft']}</think>There is none.");
    let (rendered, states) = drawn(&registry(), &output, 1);
    assert_eq!((rendered.text.as_deref(), states.len()), (Some("There is none."), 0));
}

#[test]
fn a_backslash_shows_as_it_was_written() {
    let render =
        |text| registry().render(&quoted(&format!("{{'type':'list','items':['{text}']}}")));
    assert_eq!(render(r"\sum").component.unwrap()["items"][0], r"\sum");
    assert_eq!(render(r"C:\users\new").text.unwrap(), r"C:\users\new");
}

#[test]
fn what_may_mean_two_things_is_text() {
    for output in [
        "Wrong: {'type':'list','items':['tea']} Right: {'type':'list','items':['pie']}",
        "{'type':'list','items':['Say, 'yes', please']}",
        "{'type':'map','legend':{'type':'list','items':['tea']}}",
        "'type':'page','parts':[{'type':'list','items':['tea']}]}",
    ] {
        assert_eq!(registry().render(&quoted(output)).level, Level::Text, "{output}");
    }
}

#[test]
fn a_default_is_only_for_a_key_that_a_whole_object_lacks_and_waits_for_the_end() {
    let price = json!({ "properties": { "to": {}, "unit": { "enum": ["US", "USD", "EUR"], "default": "US" } }, "required": ["unit"] });
    let mut registry = Registry::new();
    registry.register("pay", price.clone()).unwrap();
    registry.register("bill", json!({ "properties": { "price": price } })).unwrap();
    let shows_default = |output| {
        let (_, states) = drawn(&registry, &quoted(output), 1);
        states.iter().any(|state| state.to_string().contains(r#""US""#))
    };
    assert!(shows_default("{'type':'pay','to':'Ann'}"));
    for output in [
        "{'type':'pay','to':'Ann','unit':'EUR'}",
        "{'type':'pay','to':'Ann','unit':'US",
        "{'type':'pay','to':'Ann','unit':'",
        "{'type':'pay','to':'Ann'",
        "{'type':'pay','to':'Ann','Unit':'EUR'}",
        "{'type':'pay','to':'Ann'},'unit':'EUR'}",
        "{'type':'bill','price':{'to':'Ann'},'unit':'EUR'}}",
    ] {
        assert!(!shows_default(output), "{output}");
    }
}
