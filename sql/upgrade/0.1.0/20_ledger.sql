-- Their bodies are bound to the columns of the ledger's stores.
DROP FUNCTION dpsynth.budgets_for, dpsynth.ledger_for, dpsynth.balance;

