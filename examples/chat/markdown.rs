//! A model's Markdown as HTML that is safe to put in the page.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

/// Markup in `text` stays text. Only web addresses become links, and no image is loaded, since its
/// address could carry the conversation to another site.
pub fn to_html(text: &str) -> String {
    let mut events = Vec::new();
    // For each link or image that is open, whether it is shown as a link.
    let mut open_links = Vec::new();
    for event in Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        events.push(match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(
                Tag::Link { link_type, dest_url, title, id }
                | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let is_web = dest_url.starts_with("https://") || dest_url.starts_with("http://");
                open_links.push(is_web);
                if !is_web {
                    continue;
                }
                Event::Start(Tag::Link { link_type, dest_url, title, id })
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match open_links.pop() {
                Some(true) => Event::End(TagEnd::Link),
                _ => continue,
            },
            event => event,
        });
    }
    let mut page = String::new();
    html::push_html(&mut page, events.into_iter());
    page
}
