"""Reading JavaScript and TypeScript files. Nothing here runs any of the project's code."""
