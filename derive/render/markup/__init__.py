"""How each format spells text and formulas. The templates call these as filters."""
