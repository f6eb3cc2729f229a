import { BrokenRow, quoted } from '../../files/row.js';

const DATE_AND_TIME =
  /^(.+?),?[T ]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?)?$/i;
const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)$/;
const MONTH_IN_WORDS = /^(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -](\d{4}|\d\d)$/i;
const ADVICE = 'Write times as 2024-01-31 18:15:46.680.';

function utcDayMs(year: number, month: number, day: number): number {
  const ms = Date.UTC(year < 100 ? 2000 + year : year, month - 1, day);
  return new Date(ms).getUTCMonth() === month - 1 ? ms : Number.NaN;
}

/** Reads the dates of one file as microseconds since 1970, in UTC unless they have an offset. NaN if it is no date. */
export function dateReader(): (text: string) => number {
  let lastDay = '';
  let lastDayMs = Number.NaN;
  let order: 'day-first' | 'month-first' | undefined;
  /** A day read before the order was known. Only gaps matter, so that is harmless while it is the only day. */
  let guessedDay: string | undefined;

  const yearLastMs = (day: string, first: number, mark: string, second: number, year: number): number => {
    if (first > 12 || mark === '.') order ??= 'day-first';
    else if (second > 12) order ??= 'month-first';
    if (!order) guessedDay ??= day;
    if (guessedDay && guessedDay !== day && order !== 'month-first') {
      throw new BrokenRow(`${quoted(guessedDay)} may have the day or the month first. ${ADVICE}`);
    }
    return order === 'day-first' ? utcDayMs(year, second, first) : utcDayMs(year, first, second);
  };

  const dayMs = (day: string): number => {
    const iso = YEAR_FIRST.exec(day);
    if (iso) return utcDayMs(Number(iso[1]), Number(iso[2]), Number(iso[3]));
    const local = YEAR_LAST.exec(day);
    if (local) return yearLastMs(day, Number(local[1]), local[2] as string, Number(local[3]), Number(local[4]));
    return MONTH_IN_WORDS.test(day) ? Date.parse(`${day} UTC`) : Number.NaN;
  };

  return (text) => {
    const parts = text.length < 64 && DATE_AND_TIME.exec(text);
    if (!parts) return Number.NaN;
    const [, day = '', hourText, minuteText, secondText = '0', half, offsetHours, offsetMinutes = '0'] = parts;
    if (day !== lastDay) [lastDayMs, lastDay] = [dayMs(day), day];
    const hour = half ? (Number(hourText) % 12) + (/^p/i.test(half) ? 12 : 0) : Number(hourText);
    const minute = Number(minuteText);
    const second = Number(secondText.replace(',', '.'));
    if (hour > 23 || minute > 59 || second >= 61) return Number.NaN;
    const offset = offsetHours ? Number(offsetHours) * 60 + Number(`${offsetHours[0]}${offsetMinutes}`) : 0;
    return (lastDayMs + (hour * 60 + minute - offset) * 60_000) * 1000 + Math.round(second * 1e6);
  };
}
