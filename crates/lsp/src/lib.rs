//! `colloquy lsp`: the Language Server Protocol on the standard streams.

mod completion;
mod declarations;
mod documents;
mod index;
mod navigation;
mod presentation;
mod rename;
mod resolver;

use std::panic::{AssertUnwindSafe, catch_unwind};

use documents::Documents;
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};

fn capabilities() -> Json {
    json!({
        "textDocumentSync": {"openClose": true, "change": 2, "save": true},
        "completionProvider": {"triggerCharacters": [".", ":"]},
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": {"prepareProvider": true},
        "documentSymbolProvider": true,
        "documentFormattingProvider": true,
        "semanticTokensProvider": {"legend": {"tokenTypes": presentation::TOKEN_TYPES, "tokenModifiers": []}, "full": true},
    })
}

fn answer(documents: &mut Documents, Request { id, method, params }: Request) -> Response {
    let handler = match method.strip_prefix("textDocument/") {
        Some("completion") => completion::complete,
        Some("hover") => navigation::hover,
        Some("definition") => navigation::definition,
        Some("references") => navigation::references,
        Some("prepareRename") => rename::prepare,
        Some("rename") => rename::rename,
        Some("documentSymbol") => presentation::outline,
        Some("formatting") => presentation::format,
        Some("semanticTokens/full") => presentation::colours,
        _ => {
            return Response::new_err(
                id,
                ErrorCode::MethodNotFound as i32,
                format!("there is no method `{method}`"),
            );
        }
    };
    let work = || documents.question(&params).and_then(|question| handler(&question));
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(result)) => Response::new_ok(id, result),
        Ok(Err(why)) => Response::new_err(id, ErrorCode::RequestFailed as i32, why),
        Err(_) => {
            Response::new_err(id, ErrorCode::InternalError as i32, "this has met a bug in Colloquy".into())
        }
    }
}

/// Whether the client has asked it to shut down before it left.
fn converse(connection: &Connection) -> Result<bool, Box<dyn std::error::Error>> {
    let (id, params) = connection.initialize_start()?;
    let about = json!({"name": "colloquy", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities(), "serverInfo": about}))?;
    let mut documents = Documents::new(&params);
    for message in &connection.receiver {
        let request = match message {
            Message::Request(request) => Some(request),
            Message::Notification(own) if own.method == "exit" => break,
            Message::Notification(own) => (documents.heed(&own.method, &own.params), None).1,
            Message::Response(_) => None,
        };
        // An edit must fit the files as they are on disk now.
        if request.as_ref().is_some_and(|own| own.method == "textDocument/rename") {
            documents.forget_modules();
        }
        // Keystrokes that have piled up are compiled once.
        if request.is_some() || connection.receiver.is_empty() {
            for params in documents.compile() {
                connection
                    .sender
                    .send(Notification::new("textDocument/publishDiagnostics".into(), params).into())?;
            }
        }
        match request {
            Some(request) if connection.handle_shutdown(&request)? => return Ok(true),
            Some(request) => connection.sender.send(answer(&mut documents, request).into())?,
            None => {}
        }
    }
    Ok(false)
}

/// Serves one client, and says whether that has ended it in the proper way.
pub fn serve() -> Result<bool, colloquy::Error> {
    colloquy::workbench::with_deep_stack(|| {
        let (connection, threads) = Connection::stdio();
        let is_proper = converse(&connection).map_err(colloquy::Error::new)?;
        drop(connection);
        threads.join().map(|()| is_proper).map_err(colloquy::Error::new)
    })
}
