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

    let cut = registry().render(&quoted("<think>{'type':'list','items':['draft']} or"));
    assert_eq!((cut.component, cut.text.as_deref()), (None, Some("(no content)")));
    let output = "{'type':'list','items':['draft'], no.</think>{'type':'list','items':['real']}";
    assert_eq!(registry().render(&quoted(output)).component.unwrap()["items"][0], "real");
}

#[test]
fn numbers_are_retyped_only_where_no_digit_is_in_doubt() {
    let kept = |output, key: &str| Some(registry().render(&quoted(output)).component?[key].clone());
    let table = "{'type':'table','columns':['name','age'],'rows':[{'name':'Ann','age':30}]}";
    assert_eq!(kept(table, "rows"), Some(json!([["Ann", "30"]])));
    assert_eq!(
        kept("{'type':'chart','labels':[],'values':['12.50']}", "values"),
        Some(json!([12.5]))
    );
    assert_eq!(kept("{'type':'any','to':'Ann','amount':1,", "amount"), Some(json!(null)));
}

#[test]
fn a_schema_that_rules_out_its_own_name_is_refused() {
    let variant = |name| json!({ "properties": { "type": { "const": name } } });
    let schema = json!({ "oneOf": [variant("a"), variant("b")] });
    assert!(Registry::new().register("a", schema.clone()).is_ok());
    assert!(Registry::new().register("widget", schema).is_err());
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
        "{type: 'page', parts: [{'type':'list','items':['a cup of green tea']}]}",
        "{'type':'list','items':['tea']} Sorry: {`type`:`list`,`items`:[`pie`]}",
        "{`type`:`list`,`items`:[`red`,`blue`,`answer`:1}",
        "{'type':'list','items':['Paris”, “Rome”, “Oslo”],'note':2}",
        "{'type':'list','items':['Paris, Rome, 'Oslo']}",
    ] {
        let output = quoted(output).replace('`', "'");
        assert_eq!(registry().render(&output).level, Level::Text, "{output}");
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
        "{'type':'pay','to':'Ann'}; 'unit':'EUR'}",
        "{'pay':{'to':'Ann Smith'},'unit':'EUR'}",
        "{'type':'bill','price':{'to':'Ann'},'unit':'EUR'}}",
    ] {
        assert!(!shows_default(output), "{output}");
    }
}
