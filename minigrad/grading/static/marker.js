/**
 * The marking widget. Python decides what is shown; this draws it and sends back what was typed.
 *
 * @typedef {{kind: string, text: string, pictures: string[]}} AnswerCell
 * @typedef {object} Page
 * @property {{id: string, title: string, due: number}[]} questions
 * @property {{id: string, name: string, due: boolean}[]} students
 * @property {string} question
 * @property {string} student
 * @property {boolean} manual
 * @property {number} worth
 * @property {string} prompt HTML, from the instructor's own Markdown.
 * @property {string} model Likewise.
 * @property {AnswerCell[]} answer
 * @property {{printed: string, pictures: string[]}} output
 * @property {string} seen
 * @property {number | null} automatic
 * @property {string} verdict
 * @property {number | null} points
 * @property {string} comment
 * @property {string[]} comments
 * @property {string[]} notes
 * @property {boolean} stale
 * @typedef {{question?: string, student?: string, after?: string}} Destination
 */

/**
 * Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[T], "style">>} properties
 * @param {(Node | string | false)[]} children
 */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false));
  return element;
}

/** @param {string} text @param {() => void} onclick @param {object} [more] */
function button(text, onclick, more = {}) {
  return make("button", { type: "button", className: "mg-button", onclick, ...more }, text);
}

/** @param {string} label @param {[string, string][]} options @param {string} value @param {(value: string) => void} choose */
function menu(label, options, value, choose) {
  const items = options.map(([value, text]) => make("option", { value }, text));
  const select = make("select", { className: "mg-field", ariaLabel: label }, ...items);
  select.value = value;
  select.onchange = () => {
    const chosen = select.value;
    select.value = value; // until Python has saved and turned the page
    choose(chosen);
  };
  return select;
}

/** @param {Page} page @param {(to: Destination) => void} go */
function toolbar(page, go) {
  const { students } = page;
  const at = students.findIndex(({ id }) => id === page.student);
  const due = students.filter((student) => student.due).length;
  /** @param {string} text @param {string} ariaLabel @param {number} to */
  const step = (text, ariaLabel, to) =>
    button(text, () => go({ student: students[to].id }), { ariaLabel, disabled: !students[to] });
  return make(
    "div",
    { className: "mg-bar" },
    menu(
      "Question",
      page.questions.map((q) => [q.id, q.due ? `${q.title} · ${q.due} to mark` : q.title]),
      page.question,
      (question) => go({ question }),
    ),
    make("span", { className: "mg-gap" }),
    step("‹", "Previous student", at - 1),
    menu(
      "Student",
      students.map((s) => [s.id, `${s.due ? "○" : "●"} ${s.name === s.id ? "" : s.name} ${s.id}`]),
      page.student,
      (student) => go({ student }),
    ),
    step("›", "Next student", at + 1),
    make("progress", { max: students.length, value: students.length - due, ariaLabel: "Marked" }),
    make("span", { className: "mg-quiet" }, due ? `${due} to mark` : "All marked"),
  );
}

/** @param {Page} page */
function work(page) {
  /** @param {string} src */
  const picture = (src) => make("img", { src, alt: "A picture in the answer" });
  const cells = page.answer.flatMap((cell) => [
    make("div", { className: cell.kind === "code" ? "mg-code" : "mg-words" }, cell.text),
    ...cell.pictures.map(picture),
  ]);
  return make(
    "div",
    { className: "mg-work" },
    make("div", { className: "mg-label" }, "Answer"),
    ...(cells.length ? cells : [make("div", { className: "mg-quiet" }, "No answer was found.")]),
    page.output.printed !== "" && make("div", { className: "mg-code mg-quiet" }, page.output.printed),
    ...page.output.pictures.map(picture),
    page.verdict !== "" && make("div", { className: "mg-note" }, page.verdict),
    page.stale && make("div", { className: "mg-note" }, "Changed since it was marked. Save to confirm."),
    page.notes.length > 0 && make("div", { className: "mg-quiet mg-flags" }, page.notes.join(" · ")),
  );
}

/** @param {Page} page */
function guide(page) {
  return make(
    "div",
    { className: "mg-guide" },
    make("div", { className: "mg-label" }, "Question"),
    make("div", { innerHTML: page.prompt }),
    page.model !== "" && make("div", { className: "mg-label" }, "Your model answer"),
    make("div", { innerHTML: page.model }),
  );
}

/** @param {{model: any, el: HTMLElement}} context */
function render({ model, el }) {
  const root = make("div", { className: "mg-theme mg-marker mathjax_ignore tex2jax_ignore" });
  const status = make("div", { className: "mg-quiet mg-status", role: "status" });
  let keepFocus = false;
  let timer = 0;
  el.append(root);

  /** @param {string} text @param {boolean} [bad] */
  function tell(text, bad = false) {
    clearTimeout(timer);
    status.textContent = text;
    status.classList.toggle("mg-error", bad);
  }

  function draw() {
    /** @type {Page} */
    const page = model.get("_page");
    const before = page.points === null ? "" : String(page.points);
    const points = make("input", {
      className: "mg-field mg-points",
      inputMode: "decimal",
      ariaLabel: "Points",
      value: before,
      placeholder: page.automatic === null ? "" : String(page.automatic),
    });
    const comment = make("textarea", {
      className: "mg-field",
      ariaLabel: "Comment",
      placeholder: "Comment for the student",
      rows: 2,
      value: page.comment,
    });

    /** Whatever was typed is saved before the page turns. @param {Destination} to @param {boolean} [confirm] */
    function go(to, confirm = false) {
      const changed = points.value !== before || comment.value !== page.comment;
      const { student, question, seen } = page;
      const mark = { student, question, seen, points: points.value, comment: comment.value };
      const save = changed || (confirm && page.stale) ? mark : null;
      keepFocus = confirm;
      tell(save ? "Saving…" : "");
      const warning = "No reply from the kernel, so nothing was saved. Is it running?";
      timer = window.setTimeout(() => tell(warning, true), 10_000);
      model.send({ question, ...to, save });
    }
    const next = () => go({ after: page.student }, true);
    /** @param {number} value */
    const award = (value) => () => {
      points.value = String(value);
      points.focus();
    };
    /** @param {string} text */
    const reuse = (text) =>
      button(text, () => (comment.value = text), { title: text, className: "mg-button mg-reuse" });

    const form = make(
      "div",
      { className: "mg-form" },
      make(
        "div",
        { className: "mg-bar" },
        make("label", {}, page.manual ? "Points " : "Override ", points),
        `of ${page.worth}`,
        button("None", award(0)),
        button("Half", award(page.worth / 2)),
        button("Full", award(page.worth)),
        make("span", { className: "mg-gap" }),
        button("Save and next", next, { className: "mg-button mg-primary", title: "Enter" }),
      ),
      comment,
      make("div", { className: "mg-bar" }, ...page.comments.map(reuse)),
      status,
    );
    form.onkeydown = (event) => {
      const modified = event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !(event.target === points || modified)) return;
      event.preventDefault();
      next();
    };
    // JupyterLab would take Ctrl+Enter to run the cell again, and what was typed would be gone.
    form.dataset.lmSuppressShortcuts = "true";

    const left = make("div", {}, work(page), form);
    root.replaceChildren(toolbar(page, go), make("div", { className: "mg-columns" }, left, guide(page)));
    if (keepFocus) points.focus({ preventScroll: true });
    keepFocus = false;
  }

  /** @param {{error?: string, saved?: boolean}} reply */
  const hear = (reply) => tell(reply.error ?? (reply.saved ? "Saved." : ""), Boolean(reply.error));
  model.on("change:_page", draw);
  model.on("msg:custom", hear);
  draw();
  return () => {
    clearTimeout(timer);
    model.off("change:_page", draw);
    model.off("msg:custom", hear);
  };
}

export default { render };
