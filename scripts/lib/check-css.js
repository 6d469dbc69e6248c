// SPDX-License-Identifier: MIT
// Usage: node check-css.js FILE...
// Reports what does not parse, unknown properties, and values that their property does not take.
"use strict";

const css = require("css-tree");
const fs = require("fs");

for (const file of process.argv.slice(2)) {
	const complain = (line, message) => {
		console.error(`${file}:${line}: ${message}`);
		process.exitCode = 1;
	};
	const sheet = css.parse(fs.readFileSync(file, "utf8"), {
		positions: true,
		onParseError: error => complain(error.line, error.message),
	});

	css.walk(sheet, node => {
		if (node.type !== "Declaration" || node.property.startsWith("--"))
			return;
		// What a variable holds is known only in the browser.
		const error = css.generate(node.value).includes("var(") ?
			css.lexer.checkPropertyName(node.property) : css.lexer.matchDeclaration(node).error;

		if (error)
			complain(node.loc.start.line, error.message);
	});
}
