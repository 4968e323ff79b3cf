"use strict";
// The search of a site that has no server. It ranks the same texts as src/plan/search.rs, in the
// same way, and a test compares the two.

const TITLE_WEIGHT = 3, SATURATION = 1.2, LENGTH_BIAS = 0.75;
const SPACED_LETTER = /^(?=[\0-\u0dff])[\p{Alphabetic}\p{N}]$/u;
const WORD = /[\p{Alphabetic}\p{N}]+/gu;

// The texts are long, so they are loaded at the first search. A page that is opened from a file
// may load a script, but may not fetch.
let loading = null;
function loadTexts() {
  return loading ??= new Promise((resolve, reject) => {
    const sized = (text) => ({ ...text, size: new TextEncoder().encode(text.body).length });
    window.wordsLoaded = (texts) => resolve(texts.map(sized));
    // A file that was cut short loads too, and calls nothing. After `resolve`, this has no effect.
    const fail = () => reject(new Error("its index, words.js, did not load"));
    document.head.append(element("script", { src: "words.js", onerror: fail, onload: fail }));
  });
}

// Splits a query at white space, but joins a kind's prefix with a number after it, as in `ADR 3`.
function withIdsJoined(query, prefixes) {
  const chunks = [];
  for (const chunk of query.trim().split(/\s+/)) {
    const [, number] = chunk.match(/^\W*(\d+)\W*$/) ?? [];
    if (number && prefixes.has(chunks.at(-1))) chunks.push(`${chunks.pop()}-${number}`);
    else chunks.push(chunk);
  }
  return chunks;
}

// Returns the form in which IDs of other tools are compared, which is the same for `ADR-0007`,
// `adr 7` and `ADR7`.
function oldIdKey(id) {
  const folded = fold(id.trim());
  const [, name, number] = folded.match(/^(\p{Alphabetic}*)[-_ #]*0*(\d*)$/u) ?? [];
  return name === undefined ? folded : `${name}-${number}`;
}

// Returns each term of a query, and whether it is an ID.
function termsOf(query, prefixes) {
  const terms = new Map();
  const plain = fold(query).normalize("NFD").replace(/[\u0300-\u036f\u00ad]/g, "").normalize("NFC");
  for (const chunk of withIdsJoined(plain, prefixes)) {
    const [, prefix, number] = chunk.match(/^\W*([a-z]+)[-_]*0*(\d+)\W*$/) ?? [];
    const words = /^\w[+#]+$/.test(chunk) ? null : chunk.match(WORD);
    if (prefixes.has(prefix)) terms.set(`${prefix}-${number.padStart(3, "0")}`, true);
    else for (const word of words ?? [chunk]) terms.set(word, false);
  }
  return terms;
}

function occurrences(text, term, isId) {
  const mustStartWord = SPACED_LETTER.test(term[0]);
  let total = 0;
  for (let at = text.indexOf(term); at >= 0; at = text.indexOf(term, at + term.length)) {
    const isInsideWord = mustStartWord && SPACED_LETTER.test(text.charAt(at - 1));
    const goesOn = isId && /\d/.test(text.charAt(at + term.length));
    if (!isInsideWord && !goesOn) total += 1;
  }
  return total;
}

async function search(query) {
  const texts = await loadTexts().catch((error) => {
    loading = null;
    throw error;
  });
  const terms = termsOf(query, new Set(texts.map(({ id }) => id.toLowerCase().split("-")[0])));
  const meanSize = texts.reduce((sum, text) => sum + text.size + 1, 0) / texts.length;
  const oldId = oldIdKey(query);
  const hits = texts.map((text) => ({
    text, score: 0, terms: 0, wasCalledSo: text.old_id === oldId, isNamed: terms.has(text.id.toLowerCase()),
  }));
  for (const [term, isId] of terms) {
    const frequencies = texts.map(({ label, body, size }) => TITLE_WEIGHT * occurrences(label, term, isId)
      + occurrences(body, term, isId) / (1 - LENGTH_BIAS + LENGTH_BIAS * size / meanSize));
    const holders = frequencies.filter(Boolean).length;
    const rarity = Math.log(1 + (texts.length - holders + 0.5) / (holders + 0.5));
    frequencies.forEach((frequency, at) => {
      hits[at].score += rarity * frequency * (SATURATION + 1) / (frequency + SATURATION);
      hits[at].terms += Math.sign(frequency);
    });
  }
  // The parts of an old ID would match nearly every imported record.
  const isOldId = hits.some((hit) => hit.wasCalledSo) && ![...terms.values()].includes(true);
  const isWanted = (hit) => hit.wasCalledSo
    || (hit.score > 0 && (!isOldId || hit.text.body.includes(fold(query.trim()))));
  const byRank = (a, b) => b.wasCalledSo - a.wasCalledSo || b.isNamed - a.isNamed || b.terms - a.terms
    || b.score - a.score || inOrder(a.text.id, b.text.id);
  return hits.filter(isWanted).sort(byRank).map((hit) => hit.text.id);
}
